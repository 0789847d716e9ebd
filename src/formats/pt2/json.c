#include <string.h>

#include "base/text.h"
#include "formats/json.h"
#include "formats/pt2/reader.h"

/* Parsed JSON takes up to 100 bytes a value, so all this is checked before parsing. */
enum { MAX_MEBIBYTES = 256, MAX_VALUES = 10000000, MAX_DEPTH = 16 + 8 * WICK_PT2_MAX_NESTING };

void wick_pt2_damaged(const wick_pt2_reader *r, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *how = wick_vformat(r->scratch, format, arguments);
  va_end(arguments);
  wick_fail(r->ctx, WICK_BAD_INPUT, "'%s' is damaged: %s; save it again with torch.export.save()",
            r->path, how);
}

const wick_zip_member *wick_pt2_member(const wick_pt2_reader *r, const char *name) {
  const wick_zip_member *member = wick_map_get(&r->members, name);
  if (!member)
    wick_pt2_damaged(r, "'%s' is missing", name);
  return member;
}

static void require_within(const wick_pt2_reader *r, uint64_t count, int limit, const char *what) {
  if (count > (uint64_t)limit)
    wick_fail(r->ctx, WICK_UNSUPPORTED, "'%s' is past the limit of %d %s; export a smaller model",
              r->path, limit, what);
}

static const char *end_of_string(const char *quote) {
  const char *next = quote + 1;
  while (*(next += strcspn(next, "\"\\")) == '\\' && next[1])
    next += 2;
  return *next ? next + 1 : next;
}

/* Checks the limits, and quotes the bare NaN and Infinity that Python writes and JSON lacks. */
static const char *screen(const wick_pt2_reader *r, wick_context *ctx, const char *text) {
  wick_text quoted = {ctx};
  const char *copied = text;
  uint64_t nodes = 0, values = 0, depth = 0;
  for (const char *next = text; *(next += strcspn(next, "\",[]{}NI"));) {
    if (*next == '"') {
      nodes += wick_starts_with(next, "\"target\":");
      require_within(r, nodes, WICK_PT2_MAX_NODES, "nodes");
      next = end_of_string(next);
    } else if (*next == 'N' || *next == 'I') {
      const char *start = next - (next > copied && next[-1] == '-');
      next += 1 + strspn(next + 1, "aNnfity");
      wick_append(&quoted, copied, (size_t)(start - copied));
      wick_print(&quoted, "\"%.*s\"", (int)(next - start), start);
      copied = next;
    } else if (*next == ']' || *next == '}') {
      depth -= depth > 0;
      next++;
    } else {
      depth += *next++ != ',';
      require_within(r, ++values, MAX_VALUES, "values in its JSON");
      require_within(r, depth, MAX_DEPTH, "levels of nesting in its JSON");
    }
  }
  if (copied == text)
    return text;
  wick_append(&quoted, copied, strlen(copied));
  return quoted.data;
}

json_t *wick_pt2_document(const wick_pt2_reader *r, const char *name) {
  const wick_zip_member *member = wick_pt2_member(r, name);
  require_within(r, member->size >> 20, MAX_MEBIBYTES, "MiB of JSON");
  wick_context *ctx = wick_context_child(r->scratch);
  const char *text = (const char *)wick_zip_read(ctx, member).data;
  if (wick_starts_with(text, "\xef\xbb\xbf")) /* a byte-order mark */
    text += 3;
  json_error_t error;
  text = screen(r, ctx, text);
  json_t *json =
      wick_json_parse(r->scratch, (wick_bytes){(const uint8_t *)text, strlen(text)}, &error);
  wick_context_destroy(ctx);
  if (!json)
    wick_pt2_damaged(r, "'%s' is not JSON (%s)", name, error.text);
  return json;
}

json_t *wick_pt2_field(const wick_pt2_reader *r, const json_t *object, const char *key,
                       json_type type) {
  json_t *value = json_object_get(object, key);
  if (!value || json_typeof(value) != type)
    wick_pt2_damaged(r, "the field '%s' is %s", key, value ? "of the wrong type" : "missing");
  return value;
}

int64_t wick_pt2_integer(const wick_pt2_reader *r, const json_t *value) {
  if (json_is_boolean(value)) /* Python takes one for an integer */
    return json_is_true(value);
  if (!json_is_integer(value))
    wick_pt2_damaged(r, "an integer is missing");
  return json_integer_value(value);
}

const char *wick_pt2_string(const wick_pt2_reader *r, const json_t *value) {
  if (!json_is_string(value))
    wick_pt2_damaged(r, "a name is missing");
  return wick_duplicate(r->ctx, json_string_value(value), json_string_length(value) + 1);
}

json_t *wick_pt2_union(const wick_pt2_reader *r, json_t *object, const char **tag) {
  if (json_object_size(object) != 1)
    wick_pt2_damaged(r, "a value has no tag for its kind");
  void *entry = json_object_iter(object);
  *tag = json_object_iter_key(entry);
  return json_object_iter_value(entry);
}
