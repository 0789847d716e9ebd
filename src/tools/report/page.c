/* The report as one web page: the files in page/, with the JSON report and the graph put in. */
#include <string.h>

#include "base/text.h"
#include "compiler/ir/ops/ops.h"
#include "formats/file.h"
#include "tools/report/report.h"

static const unsigned char page_html[] = {
#include "page.html.inc"
    0};
static const unsigned char page_css[] = {
#include "page.css.inc"
    0};
static const unsigned char page_script[] = {
#include "page.js.inc"
    0};

/* What the page shows of a node, besides what the node itself holds. */
typedef struct node_facts {
  size_t row;
  size_t partition, fallback, error; /* positions in their lists, from 1; 0 for none */
  int64_t cycles;
} node_facts;

static void mark_fallbacks(node_facts *facts, wick_fallbacks fallbacks, size_t earlier) {
  for (size_t i = 0; i < fallbacks.count; i++)
    WICK_EACH(node, fallbacks.items[i].nodes)
      facts[(*node)->id].fallback = earlier + i + 1;
}

static node_facts *gather_facts(wick_context *ctx, const wick_findings *found) {
  const wick_compile_result *c = found->c;
  node_facts *facts = WICK_NEW(ctx, node_facts, found->graph->id_limit);
  /* Later partitions hold a value too, as their input. */
  for (size_t i = c->assembly.partitions.count; i > 0; i--)
    WICK_EACH_NODE(node, found->graph)
      if (wick_is_delegated(node) && c->assembly.partitions.items[i - 1].tensors[node->id])
        facts[node->id].partition = i;
  /* The page reads the two lists as one. */
  mark_fallbacks(facts, found->fallbacks, 0);
  mark_fallbacks(facts, found->joins, found->fallbacks.count);
  for (size_t i = 0; i < c->quantized.accuracy.layers.count; i++)
    facts[c->quantized.accuracy.layers.items[i].node->id].error = i + 1;
  WICK_EACH(event, found->timeline)
    if (event->cycles && event->node)
      facts[event->node->id].cycles += event->cycles;
  return facts;
}

static const char *place_of(const wick_node *node) {
  if (!wick_computes(node))
    return "port";
  return wick_is_delegated(node) ? "npu" : "cpu";
}

/* A value is shown as integers if the NPU computes it so, or the caller sees it so. */
static wick_quant shown_quant(const wick_node *node) {
  if (node->integer_io)
    return wick_exposed_quant(node);
  return wick_is_delegated(node) ? node->quant : (wick_quant){0};
}

static void set_position(wick_context *ctx, json_t *object, const char *key, size_t position) {
  if (position)
    wick_json_set_integer(ctx, object, key, position - 1);
}

static void describe_node(wick_context *ctx, json_t *entry, const wick_node *node,
                          const node_facts *facts) {
  const node_facts *own = &facts[node->id];
  wick_describe_origin(ctx, entry, wick_source_op(node), node->origin);
  wick_json_set(ctx, entry, "kind", wick_json_string(ctx, node->op->name));
  wick_json_set(ctx, entry, "place", wick_json_string(ctx, place_of(node)));
  if (!wick_computes(node) && node->attrs.name)
    wick_json_set(ctx, entry, "name", wick_json_string(ctx, node->attrs.name));
  if (node->origin && node->origin->code)
    wick_json_set(ctx, entry, "code", wick_json_string(ctx, node->origin->code));
  wick_quant quant = shown_quant(node);
  wick_type type = {quant.scale != 0 ? quant.dtype : node->type.dtype, node->type.shape};
  if (!wick_has(node, WICK_TUPLE))
    wick_json_set(ctx, entry, "type", wick_json_string(ctx, wick_type_text(ctx, type)));
  if (quant.scale != 0) {
    wick_json_set(ctx, entry, "scale", json_real(quant.scale));
    wick_json_set_integer(ctx, entry, "zero_point", quant.zero_point);
  }
  if (own->cycles)
    wick_json_set_integer(ctx, entry, "cycles", own->cycles);
  set_position(ctx, entry, "partition", own->partition);
  set_position(ctx, entry, "fallback", own->fallback);
  set_position(ctx, entry, "error", own->error);
  json_t *operands = wick_json_add_array(ctx, entry, "in");
  for (int i = 0; i < node->in_count; i++)
    if (!WICK_IS(node->in[i], constant))
      wick_json_push(ctx, operands, json_integer((json_int_t)facts[node->in[i]->id].row));
}

static const char *page_data(wick_context *ctx, const wick_findings *found, json_t *report) {
  const wick_compile_result *c = found->c;
  json_t *data = wick_json_own(ctx, json_object());
  wick_json_set(ctx, data, "model", wick_json_string(ctx, wick_base_name(c->model_path)));
  wick_json_set(ctx, data, "report", json_incref(report));
  json_t *nodes = wick_json_add_array(ctx, data, "nodes");
  node_facts *facts = gather_facts(ctx, found);
  WICK_EACH_NODE(node, found->graph)
    if (!WICK_IS(node, constant)) {
      facts[node->id].row = json_array_size(nodes);
      describe_node(ctx, wick_json_add_object(ctx, nodes, NULL), node, facts);
    }
  return wick_report_text(ctx, data, false);
}

/* Only a '<' can end a script element, and in JSON it occurs only within strings. */
static void append_json(wick_text *page, const char *json) {
  for (const char *angle; (angle = strchr(json, '<')); json = angle + 1) {
    wick_append(page, json, (size_t)(angle - json));
    wick_print(page, "\\u003c");
  }
  wick_append(page, json, strlen(json));
}

/* Copies the template up to a marker, and returns what comes after that. */
static const char *copy_until(wick_text *page, const char *rest, const char *marker) {
  const char *found = strstr(rest, marker);
  wick_append(page, rest, (size_t)(found - rest));
  return found + strlen(marker);
}

const char *wick_report_page(wick_context *ctx, const wick_findings *found, json_t *report) {
  wick_text page = {ctx};
  const char *rest = copy_until(&page, (const char *)page_html, "@STYLE@");
  wick_append(&page, page_css, sizeof page_css - 1);
  rest = copy_until(&page, rest, "@DATA@");
  append_json(&page, page_data(ctx, found, report));
  rest = copy_until(&page, rest, "@SCRIPT@");
  wick_append(&page, page_script, sizeof page_script - 1);
  wick_append(&page, rest, strlen(rest));
  return wick_text_string(&page);
}
