"""Opening a report's page in headless Chromium."""

import html
import json
import re
import shutil
import subprocess

FLAGS = [
    "--headless",
    "--no-sandbox",  # which root cannot have; the pages are our own
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,1400",
]

WATCHER = """<script>
const faults = [];
addEventListener("error", (event) => faults.push(event.message ?? "a load failed"), true);
addEventListener("securitypolicyviolation", (event) => faults.push(event.violatedDirective));
</script>"""

PROBE = """<script>
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((element) => element.textContent);
  // With no display there may be no frame, so this sends the event that one would.
  const send = (id, type) => document.getElementById(id).dispatchEvent(new Event(type));
  let result;
  try { result = (() => { BODY })(); } catch (error) { faults.push(String(error)); }
  const loads = performance.getEntriesByType("resource").map((entry) => entry.name);
  document.body.textContent = JSON.stringify({ result, faults, loads });
});
</script>"""


def ask(page, body, *flags):
    """What the JavaScript `body` returns in a copy of `page`, which must raise and load nothing."""
    assert shutil.which("chromium"), "chromium is missing; run scripts/setup oracles"
    head, rest = page.read_text().split("</head>", 1)
    copy = page.with_name("probed.html")
    copy.write_text(f"{head}{WATCHER}</head>{rest}{PROBE.replace('BODY', body)}")
    profile = f"--user-data-dir={page.with_name('profile')}"
    command = ["chromium", *FLAGS, *flags, profile, "--dump-dom", copy.as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    answer = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dump, re.DOTALL)[1]))
    assert answer["faults"] == []
    assert answer["loads"] == []
    return answer["result"]
