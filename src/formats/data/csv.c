/* Matching the columns of a table to a model's inputs. A line is a call, a sample of a batch, or
 * one step of a window. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/data/format.h"
#include "formats/data/table.h"

enum { GUESSED, UNUSED, DROPPED };

typedef WICK_LIST(size_t) column_list;

/* The columns that supply an input. */
typedef struct supply {
  column_list columns;
  int64_t batch;
  wick_type type;     /* of an item */
  size_t lines;       /* in an item */
  bool is_transposed; /* lines run along the last axis */
  const double *values;
} supply;

typedef struct sheet {
  wick_table table;
  const wick_data_spec *spec;
  supply *supplies;
} sheet;

/* Whether the columns make up whole tensors of the input, and how. */
static bool fit(const wick_data_spec *spec, wick_type type, supply *s) {
  int64_t width = (int64_t)s->columns.count;
  s->batch = width == wick_elements(type.shape) ? wick_model_batch(spec) : 1;
  s->type = wick_with_batch(spec, type, s->batch);
  wick_shape axes = wick_long_axes(s->type.shape);
  int64_t elements = wick_elements(axes);
  if (width == 0 || elements == 0)
    return false;
  s->lines = (size_t)(elements / width);
  if (width == elements || (width == 1 && axes.rank == 1))
    return true;
  s->is_transposed = axes.rank == 2 && width != axes.dims[1];
  return axes.rank == 2 && width == axes.dims[!s->is_transposed];
}

/* A label, a time or a row's number, which is no input unless an input has that name. */
static bool is_annotation(const char *name) {
  static const char *const names[] = {"", "t", "time", "date", "datetime", "id", "index"};
  static const char *const prefixes[] = {"timestamp", "time_", "time ", "time(", "unnamed:"};
  for (size_t i = 0; i < WICK_COUNT(names); i++)
    if (strcasecmp(name, names[i]) == 0)
      return true;
  for (size_t i = 0; i < WICK_COUNT(prefixes); i++)
    if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
      return true;
  return wick_is_label_name(name);
}

static column_list data_columns(const wick_table *table) {
  column_list columns = {0};
  for (size_t column = 0; column < table->width; column++)
    if (!(table->names && is_annotation(table->names[column])) &&
        wick_column_is_numeric(table, column))
      WICK_PUSH(table->ctx, &columns, column);
  return columns;
}

typedef struct numbered_column {
  long long number;
  size_t column;
} numbered_column;

static int by_number(const void *a, const void *b) {
  const numbered_column *x = a, *y = b;
  if (x->number != y->number)
    return x->number < y->number ? -1 : 1;
  return (x->column > y->column) - (x->column < y->column);
}

static bool is_an_input(const wick_data_spec *spec, const char *name) {
  for (size_t i = 0; i < spec->input_count; i++)
    if (strcasecmp(spec->inputs[i].name, name) == 0)
      return true;
  return false;
}

/* Those called `x`, or `x0`, `x_1`, `x.2` or `x[3]`, in the order of their numbers. */
static column_list named_columns(const sheet *s, const char *input) {
  const wick_table *table = &s->table;
  WICK_LIST(numbered_column) found = {0};
  for (size_t column = 0; table->names && column < table->width; column++) {
    const char *name = table->names[column];
    if (strncasecmp(name, input, strlen(input)) != 0)
      continue;
    const char *suffix = name + strlen(input), *digits = suffix + strspn(suffix, "_.[ ");
    char *end;
    long long number = strtoll(digits, &end, 10);
    bool is_numbered = isdigit((unsigned char)*digits) && !end[*end == ']'];
    if (!*suffix || (is_numbered && !is_an_input(s->spec, name)))
      WICK_PUSH(table->ctx, &found, (numbered_column){number, column});
  }
  if (found.count)
    qsort(found.items, found.count, sizeof *found.items, by_number);
  column_list columns = {0};
  WICK_EACH(item, found)
    WICK_PUSH(table->ctx, &columns, item->column);
  return columns;
}

/* "'a', 'b', 'c' and 9 more" */
static const char *titles(const wick_table *table, column_list columns) {
  enum { MOST_SHOWN = 6 };
  wick_text text = {table->ctx};
  for (size_t i = 0; i < WICK_MIN(columns.count, MOST_SHOWN); i++)
    wick_print(&text, "%s%s", i ? ", " : "", wick_column_title(table, columns.items[i]));
  if (columns.count > MOST_SHOWN)
    wick_print(&text, " and %zu more, up to %s", columns.count - MOST_SHOWN,
               wick_column_title(table, columns.items[columns.count - 1]));
  return wick_text_string(&text);
}

static column_list unused_columns(const sheet *s) {
  bool *is_used = WICK_NEW(s->table.ctx, bool, s->table.width);
  for (size_t i = 0; i < s->spec->input_count; i++)
    WICK_EACH(column, s->supplies[i].columns)
      is_used[*column] = true;
  column_list unused = {0};
  for (size_t column = 0; column < s->table.width; column++)
    if (!is_used[column])
      WICK_PUSH(s->table.ctx, &unused, column);
  return unused;
}

static _Noreturn void refuse_columns(const sheet *s, const wick_data_input *input,
                                     column_list columns) {
  const wick_table *table = &s->table;
  wick_context *ctx = table->ctx;
  wick_text cause = {ctx};
  wick_print(&cause, "'%s' has %zu column%s", table->path, columns.count,
             columns.count == 1 ? "" : "s");
  if (table->names && columns.count)
    wick_print(&cause, " (%s)", titles(table, columns));
  column_list unused = unused_columns(s);
  if (s->spec->input_count == 1 && unused.count)
    wick_print(&cause, ", leaving out %s,", titles(table, unused));
  wick_fail(
      ctx, WICK_BAD_INPUT,
      "%s for input '%s', which is %s; give a column for each value of a sample, or for each "
      "channel of a series. %s",
      wick_text_string(&cause), input->name, wick_type_text(ctx, input->type),
      s->spec->input_count == 1
          ? "If a column is a label or a time stamp, call it 'label' or 'time' in a header line"
          : wick_format(ctx, "Call them %s, or %s_0, %s_1 and so on, in a header line", input->name,
                        input->name, input->name));
}

/* A lone input takes every column of data, whatever it is called: `x` may read x, y and z. */
static void choose_columns(sheet *s, size_t index) {
  const wick_data_input *input = &s->spec->inputs[index];
  supply *chosen = &s->supplies[index], named = {named_columns(s, input->name)};
  *chosen = s->spec->input_count == 1 ? (supply){data_columns(&s->table)} : named;
  bool fits = fit(s->spec, input->type, chosen);
  if ((!fits || named.columns.count == chosen->columns.count) && fit(s->spec, input->type, &named))
    *chosen = named;
  else if (!fits)
    refuse_columns(s, input, chosen->columns);
}

static void check_values(const sheet *s, const supply *from) {
  const double exact = 0x1p53; /* from here on, a double skips integers */
  wick_dtype dtype = from->type.dtype;
  bool is_float = wick_dtype_is_float(dtype);
  double low = is_float ? 0 : fmax((double)wick_dtype_min(dtype), 1 - exact);
  double high = is_float ? 0 : fmin((double)wick_dtype_max(dtype), exact - 1);
  for (size_t i = 0, width = from->columns.count; i < s->table.rows.count * width; i++) {
    double value = from->values[i];
    const char *why = NULL;
    if (is_float && isnan(value) && !s->spec->allow_nan)
      why = "which is NaN; mend or remove the line";
    if (!is_float && !(value >= low && value <= high && value == floor(value)))
      why = wick_format(s->table.ctx, "but its input is %s; give whole numbers from %.0f to %.0f",
                        wick_dtype_name(dtype), low, high);
    if (why)
      wick_refuse_cell(&s->table, i / width, from->columns.items[i % width], why);
  }
}

/* NULL without a header. */
static const char *used_columns_text(const sheet *s) {
  wick_text text = {s->table.ctx};
  for (size_t i = 0; s->table.names && i < s->spec->input_count; i++)
    WICK_EACH(column, s->supplies[i].columns)
      wick_print(&text, "%s%s", text.size ? ", " : "the columns ",
                 wick_column_title(&s->table, *column));
  return text.data;
}

static wick_data_file open_csv(wick_context *ctx, const char *path, const wick_data_spec *spec) {
  if (spec->input_count == 0)
    wick_fail(ctx, WICK_BAD_INPUT, "the model has no inputs; leave out '%s'", path);
  sheet *s = WICK_NEW(ctx, sheet, 1);
  *s = (sheet){wick_read_table(ctx, path), spec, WICK_NEW(ctx, supply, spec->input_count)};
  const supply *first = s->supplies;
  for (size_t i = 0; i < spec->input_count; i++) {
    choose_columns(s, i);
    supply *next = &s->supplies[i];
    if (next->batch != first->batch || next->lines != first->lines)
      wick_fail(ctx, WICK_BAD_INPUT,
                "'%s' has too few columns for one of the inputs '%s' and '%s', so their samples "
                "take different numbers of lines; give each a column for every value",
                path, spec->inputs[0].name, spec->inputs[i].name);
    next->values = wick_table_numbers(&s->table, next->columns.items, next->columns.count);
    check_values(s, next);
  }

  size_t lines = s->table.rows.count;
  if (lines < first->lines)
    wick_fail(ctx, WICK_BAD_INPUT,
              "'%s' has %zu line%s of data, but a sample of input '%s', %s, takes %zu such lines; "
              "give more, or a column for each of its values",
              path, lines, lines == 1 ? "" : "s", spec->inputs[0].name,
              wick_type_text(ctx, spec->inputs[0].type), first->lines);
  wick_data_file file = {s, lines / first->lines, first->batch, lines / first->lines > 1};
  file.convention = used_columns_text(s);
  file.remarks[GUESSED] = s->table.remark;
  column_list unused = unused_columns(s);
  if (unused.count)
    file.remarks[UNUSED] =
        wick_format(ctx, "no input reads column%s %s of '%s'", unused.count == 1 ? "" : "s",
                    titles(&s->table, unused), path);
  if (lines % first->lines)
    file.remarks[DROPPED] =
        wick_format(ctx, "dropping the last %zu line%s of '%s', short of a window of %zu",
                    lines % first->lines, lines % first->lines == 1 ? "" : "s", path, first->lines);
  return file;
}

static void read_csv(wick_context *ctx, const wick_data_file *file, size_t item, const char *name,
                     wick_tensor *tensors) {
  (void)name;
  const sheet *s = file->self;
  for (size_t i = 0; i < s->spec->input_count; i++) {
    const supply *from = &s->supplies[i];
    size_t width = from->columns.count;
    const double *value = from->values + item * from->lines * width;
    tensors[i] = wick_tensor_new(ctx, from->type.dtype, from->type.shape);
    for (size_t line = 0; line < from->lines; line++)
      for (size_t column = 0; column < width; column++) {
        size_t at = from->is_transposed ? column * from->lines + line : line * width + column;
        wick_tensor_set(&tensors[i], (int64_t)at, *value++);
      }
  }
}

const wick_data_format wick_csv_data = {open_csv, read_csv,
                                        "give them all the same columns in the same order"};
