#include "formats/data/table.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/data/number.h"
#include "formats/file.h"
#include "formats/text_file.h"

/* A full cell takes two bytes. Empty ones at the end of a line take none, and count too. */
enum { MAX_TABLE_MIB = 256, MAX_CELLS = (MAX_TABLE_MIB << 20) / 2 };

/* ---- Cells ---- */

static bool is_number(const char *cell) {
  return wick_parse_number(cell, &(wick_written_number){0});
}

static const char *cell_of(const wick_table *table, const wick_table_row *row, size_t column) {
  return column < row->count ? table->text + table->cells.items[row->first + column] : "";
}

const char *wick_table_cell(const wick_table *table, size_t row, size_t column) {
  return cell_of(table, &table->rows.items[row], column);
}

const char *wick_column_title(const wick_table *table, size_t column) {
  if (!table->names || !*table->names[column])
    return wick_format(table->ctx, "%zu", column + 1);
  return wick_format(table->ctx, "'%.60s'", wick_printable(table->ctx, table->names[column]));
}

bool wick_column_is_numeric(const wick_table *table, size_t column) {
  WICK_EACH(row, table->rows)
    if (column < row->count && is_number(cell_of(table, row, column)))
      return true;
  return false;
}

void wick_refuse_cell(const wick_table *table, size_t row, size_t column, const char *why) {
  const char *cell = wick_printable(table->ctx, wick_table_cell(table, row, column));
  wick_fail(table->ctx, WICK_BAD_INPUT, "line %zu of '%s' has %s in column %s, %s",
            table->rows.items[row].line, table->path,
            *cell ? wick_format(table->ctx, "'%.60s'", cell) : "nothing",
            wick_column_title(table, column), why);
}

bool wick_is_label_name(const char *name) {
  static const char *const names[] = {"label", "labels", "class", "target", "class_id", "category"};
  for (size_t i = 0; i < WICK_COUNT(names); i++)
    if (strcasecmp(name, names[i]) == 0)
      return true;
  return false;
}

/* What the cells show of the point, or of the comma. */
typedef struct mark_use {
  char mark;
  bool is_decimal, is_doubtful;
  size_t row, column; /* of the first cell that has it in either way */
} mark_use;

static void note_mark(mark_use *use, const wick_written_number *number, size_t row, size_t column) {
  if (!use->is_decimal && !use->is_doubtful)
    *use = (mark_use){use->mark, .row = row, .column = column};
  use->is_decimal |= number->decimal_mark == use->mark;
  use->is_doubtful |= number->doubtful_mark == use->mark;
}

static _Noreturn void refuse_mark(const wick_table *table, const mark_use *use) {
  const char *cure = use->mark == ',' ? "write all numbers with a decimal point and no separators"
                                      : "write numbers without separators, and if it is a decimal "
                                        "point, put commas between the fields";
  wick_refuse_cell(table, use->row, use->column,
                   wick_format(table->ctx,
                               "whose %s could be a decimal mark or separate thousands; %s",
                               use->mark == ',' ? "comma" : "point", cure));
}

/* The mark that separates thousands in cells such as "1,234", or 0 if it is a decimal mark there.
 * Semicolons are what spreadsheets use where the comma is the decimal mark. */
static char find_separator(const wick_table *table, const mark_use *point, const mark_use *comma,
                           bool has_groups) {
  if (has_groups && point->is_decimal != comma->is_decimal)
    return point->is_decimal ? ',' : '.';
  bool has_point = point->is_decimal || point->is_doubtful;
  if ((comma->is_decimal || comma->is_doubtful) &&
      (has_point || (!comma->is_decimal && table->delimiter != ';')))
    refuse_mark(table, comma);
  if (point->is_doubtful && !point->is_decimal && table->delimiter == ';')
    refuse_mark(table, point);
  return 0;
}

static wick_written_number number_at(const wick_table *table, size_t row, size_t column) {
  wick_written_number number;
  if (!wick_parse_number(wick_table_cell(table, row, column), &number))
    wick_refuse_cell(table, row, column,
                     "where a number is needed; mend or remove the line, and write numbers without "
                     "units");
  return number;
}

const double *wick_table_numbers(const wick_table *table, const size_t *columns, size_t count) {
  double *values = wick_alloc(table->ctx, table->rows.count, count * sizeof *values);
  mark_use point = {'.'}, comma = {','};
  bool has_groups = false;
  for (size_t i = 0; i < table->rows.count * count; i++) {
    size_t row = i / count, column = columns[i % count];
    wick_written_number number = number_at(table, row, column);
    values[i] = number.value;
    has_groups |= number.is_grouped && number.decimal_mark;
    note_mark(&point, &number, row, column);
    note_mark(&comma, &number, row, column);
  }
  char separator = find_separator(table, &point, &comma, has_groups);
  for (size_t i = 0; separator && i < table->rows.count * count; i++) {
    wick_written_number number = number_at(table, i / count, columns[i % count]);
    values[i] = number.doubtful_mark == separator ? number.grouped_value : number.value;
  }
  return values;
}

/* ---- Splitting ---- */

/* Judged by the last line, which is no title, and whose text is mostly numbers. */
static char find_delimiter(const char *text) {
  const char *end = text + strlen(text);
  while (end > text && strchr(" \t\n,;\"", end[-1]))
    end--;
  const char *line = end;
  while (line > text && line[-1] != '\n')
    line--;
  line += strspn(line, " ");
  end += strcspn(end, "\n");
  while (end > line && end[-1] == ' ')
    end--;
  for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
    bool is_quoted = false;
    for (const char *c = line; c < end; c++) {
      is_quoted ^= *c == '"';
      if (!is_quoted && *c == *delimiter)
        return *delimiter;
    }
  }
  return ',';
}

typedef struct splitter {
  wick_table *table;
  wick_text text;
  size_t line;
  wick_table_row row;
} splitter;

/* Without spaces, or no-break spaces, at either end. */
static wick_bytes trimmed(const uint8_t *start, size_t size) {
  for (size_t before = 0; before != size;) {
    before = size;
    size_t lead = size && *start == ' ' ? 1 : size >= 2 && !memcmp(start, "\xc2\xa0", 2) ? 2 : 0;
    start += lead;
    size -= lead;
    size -= size && start[size - 1] == ' '                          ? 1
            : size >= 2 && !memcmp(start + size - 2, "\xc2\xa0", 2) ? 2
                                                                    : 0;
  }
  return (wick_bytes){start, size};
}

static void end_cell(void *data, size_t size, void *user) {
  splitter *s = user;
  wick_table *table = s->table;
  wick_bytes cell = trimmed(size ? data : "", size);
  if (cell.size == 0 && table->delimiter == ' ')
    return; /* spaces may also align the columns */
  for (size_t i = 0; i < cell.size; i++)
    s->line += cell.data[i] == '\n';
  WICK_PUSH(table->ctx, &table->cells, (uint32_t)s->text.size);
  wick_append(&s->text, cell.data, cell.size);
  wick_append(&s->text, "", 1);
  if (cell.size)
    s->row.count = table->cells.count - s->row.first;
}

static void end_row(int terminator, void *user) {
  (void)terminator;
  splitter *s = user;
  if (s->row.count)
    WICK_PUSH(s->table->ctx, &s->table->rows, s->row);
  s->row = (wick_table_row){++s->line, s->table->cells.count};
}

static void free_parser(void *parser) {
  csv_free(parser);
}

static void split(wick_table *table, const char *text) {
  wick_context *ctx = table->ctx;
  splitter s = {table, {ctx}, 1};
  table->delimiter = find_delimiter(text);
  if (wick_starts_with(text, "sep=") && text[4] && text[5] == '\n') { /* Excel's hint */
    table->delimiter = text[4];
    text += 6;
    s.line++;
  }
  s.row.line = s.line;

  struct csv_parser *parser = WICK_NEW(ctx, struct csv_parser, 1);
  csv_init(parser, CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI);
  wick_defer(ctx, free_parser, parser);
  csv_set_delim(parser, (unsigned char)table->delimiter);
  size_t size = strlen(text);
  bool is_whole = csv_parse(parser, text, size, end_cell, end_row, &s) == size &&
                  csv_fini(parser, end_cell, end_row, &s) == 0;
  if (!is_whole && csv_error(parser) != CSV_EPARSE)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
  if (!is_whole)
    wick_fail(ctx, WICK_BAD_INPUT, "line %zu of '%s' has a stray or unclosed quote; mend it",
              s.line, table->path);
  table->text = s.text.data;
}

/* ---- The header ---- */

static size_t count_numbers(const wick_table *table, const wick_table_row *row) {
  size_t count = 0;
  for (size_t column = 0; column < row->count; column++)
    count += is_number(cell_of(table, row, column));
  return count;
}

/* Whether a row's numbers are 0, 1, 2 and so on, as pandas names columns that have no names. */
static bool numbers_its_columns(const wick_table *table, const wick_table_row *row) {
  size_t count = 0;
  for (size_t column = 0; column < row->count; column++) {
    char expected[24];
    snprintf(expected, sizeof expected, "%zu", count);
    if (wick_same(cell_of(table, row, column), expected))
      count++;
    else if (is_number(cell_of(table, row, column)))
      return false;
  }
  return count >= 2;
}

/* Whether the row above the data is written unlike it: with no number where that has one, or
 * without its fractions. */
static bool differs_from_data(const wick_table *table, const wick_table_row *row) {
  for (const wick_table_row *below = row + 1; below < table->rows.items + table->rows.count;
       below++)
    for (size_t column = 0; column < below->count; column++) {
      const char *cell = cell_of(table, below, column);
      if (is_number(cell) && (strpbrk(cell, ".,") || !is_number(cell_of(table, row, column))))
        return true;
    }
  return false;
}

/* A row whose numbers are all missing is still no header. */
static bool is_data(const wick_table *table, const wick_table_row *row) {
  for (size_t column = 0; column < row->count; column++)
    if (is_number(cell_of(table, row, column)) ||
        wick_is_missing_number(cell_of(table, row, column)))
      return true;
  return false;
}

/* Unlike a spreadsheet's "#DIV/0!". */
static bool is_comment(const char *first_cell) {
  return wick_same(first_cell, "#") || wick_starts_with(first_cell, "# ");
}

static void take_names(wick_table *table, wick_table_row header) {
  table->names = WICK_NEW(table->ctx, const char *, table->width);
  for (size_t column = 0; column < table->width; column++)
    table->names[column] = cell_of(table, &header, column);
  table->names[0] += strspn(table->names[0], "# ");
}

/* Leaves only the data in `rows`. Above it may be titles, comments, a header, and a row of units.
 */
static void find_header(wick_table *table) {
  wick_table_row *first = table->rows.items, *end = first + table->rows.count, *data = first;
  while (data < end && (!is_data(table, data) || is_comment(cell_of(table, data, 0)))) {
    if (table->delimiter == ' ' && wick_same(cell_of(table, data, 0), "#") && data->count > 1)
      data->first++, data->count--; /* numpy.savetxt()'s mark is no column */
    data++;
  }
  if (data == end)
    wick_fail(table->ctx, WICK_BAD_INPUT,
              "'%s' holds no numbers; give a row of them for each sample", table->path);

  const wick_table_row *header = NULL;
  for (const wick_table_row *row = first; row < data && !header; row++)
    if (row->count >= data->count && (data->count > 1 || row + 1 == data))
      header = row;
  if (!header && numbers_its_columns(table, data)) {
    bool is_header = differs_from_data(table, data);
    if (count_numbers(table, data) == data->count && data + 1 < end)
      table->remark = wick_format(table->ctx,
                                  "line %zu of '%s' counts 0, 1, ..., and is taken as %s; to be "
                                  "sure, start the file with a header of words",
                                  data->line, table->path, is_header ? "a header" : "data");
    if (is_header)
      header = data++;
  }
  if (data - first > (header != NULL))
    table->remark =
        wick_format(table->ctx, "the data of '%s' starts at line %zu; the text above is skipped%s",
                    table->path, data->line, header ? ", but for the header" : "");

  table->width = header ? header->count : data->count;
  if (header)
    take_names(table, *header);
  table->rows.count = (size_t)(end - data);
  table->rows.items = data;
  WICK_EACH(row, table->rows)
    if (row->count > table->width)
      wick_fail(table->ctx, WICK_BAD_INPUT,
                "line %zu of '%s' has %zu fields, but line %zu has %zu; give each line the same "
                "number, and separate them by semicolons if numbers have decimal commas",
                row->line, table->path, row->count, (header ? header : data)->line, table->width);
}

wick_table wick_read_table(wick_context *ctx, const char *path) {
  if (wick_file_size(ctx, path) > (uint64_t)MAX_TABLE_MIB << 20)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "'%s' is past the limit of %d MiB for a CSV file; take fewer lines, or give an .npz",
              path, MAX_TABLE_MIB);
  wick_table table = {ctx, path};
  split(&table, wick_read_text_file(ctx, path));
  if (table.rows.count == 0)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is empty; give a row of numbers for each sample", path);
  find_header(&table);
  if (table.rows.count > MAX_CELLS / table.width)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "'%s' is past the limit of %d cells, with %zu lines of %zu columns; take fewer", path,
              MAX_CELLS, table.rows.count, table.width);
  const char *last = wick_table_cell(&table, table.rows.count - 1, 0);
  if (strcasecmp(last, "total") == 0 || strcasecmp(last, "sum") == 0)
    wick_refuse_cell(&table, table.rows.count - 1, 0, "so it is no sample; remove the line");
  return table;
}
