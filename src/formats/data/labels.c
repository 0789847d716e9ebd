#include "formats/data/labels.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/map.h"
#include "base/text.h"
#include "formats/data/folder.h"
#include "formats/data/npy.h"
#include "formats/data/table.h"

typedef WICK_LIST(size_t) column_list;

/* The column that is called so, or else the only one with numbers. Without a header a line may hold
 * several labels, as for pixels. */
static column_list label_columns(const wick_table *table) {
  column_list named = {0}, numeric = {0};
  for (size_t column = 0; column < table->width; column++) {
    const char *name = table->names ? table->names[column] : NULL;
    if (name && wick_is_label_name(name))
      WICK_PUSH(table->ctx, &named, column);
    if (!wick_same(name, "") && wick_column_is_numeric(table, column))
      WICK_PUSH(table->ctx, &numeric, column);
  }
  column_list columns = named.count ? named : numeric;
  if (table->names && columns.count > 1)
    wick_fail(table->ctx, WICK_BAD_INPUT,
              "the labels of '%s' could be in column %s or %s; call just one of them 'label'",
              table->path, wick_column_title(table, columns.items[0]),
              wick_column_title(table, columns.items[1]));
  if (columns.count == 0 || !wick_column_is_numeric(table, columns.items[0]))
    wick_refuse_cell(table, 0, columns.count ? columns.items[0] : table->width - 1,
                     "where a class number is needed; number the classes from 0");
  return columns;
}

/* "a/b/c.png", then "b/c.png", then "c.png", then NULL. */
static const char *shorter_path(const char *path) {
  const char *slash = strchr(path, '/');
  return slash ? slash + 1 : NULL;
}

/* One spelling of a path: macOS may store an accent apart from its letter. */
static const char *plain_path(wick_context *ctx, const char *path) {
  utf8proc_uint8_t *composed = utf8proc_NFC((const utf8proc_uint8_t *)path);
  wick_defer(ctx, free, composed);
  return wick_with_slashes(ctx, composed ? (const char *)composed : path);
}

static wick_table_row ambiguous;

/* The row that each end of a cell's path stands for. */
static wick_map index_paths(const wick_table *table, size_t column) {
  wick_map rows = {table->ctx};
  for (size_t row = 0; row < table->rows.count; row++) {
    const char *path = plain_path(table->ctx, wick_table_cell(table, row, column));
    for (const char *end = path; end; end = shorter_path(end))
      wick_map_put(&rows, end, wick_map_get(&rows, end) ? &ambiguous : &table->rows.items[row]);
  }
  return rows;
}

/* By the longest end of the path that the table has, with or without its extension. */
static const wick_table_row *find_file(const wick_map *rows, const char *path) {
  const wick_table_row *row = NULL;
  for (const char *end = plain_path(rows->ctx, path); end && !row; end = shorter_path(end)) {
    const char *dot = strrchr(wick_base_name(end), '.');
    row = wick_map_get(rows, end);
    if (!row && dot)
      row = wick_map_get(rows, wick_substring(rows->ctx, end, (size_t)(dot - end)));
  }
  return row;
}

static bool names_files(const wick_map *rows, const wick_data_outline *data) {
  WICK_EACH(part, data->parts)
    if (find_file(rows, part->path))
      return true;
  return false;
}

/* Even if it names none of these files, its lines are then not in their order. */
static bool names_such_files(const wick_table *table, size_t column,
                             const wick_data_outline *data) {
  const char *extension = strrchr(wick_base_name(data->parts.items[0].path), '.');
  return extension && wick_has_extension(wick_table_cell(table, 0, column), extension);
}

static const char *missing_line_cure(const char *path) {
  for (const char *c = wick_base_name(path); *c; c++)
    if ((unsigned char)*c >= 0x80)
      return "give one for each file, and save the table as UTF-8";
  return "give one for each file";
}

/* Every sample of a file gets that file's `width` labels. */
static wick_tensor labels_by_file(const wick_table *table, const wick_map *rows,
                                  const wick_data_outline *data, const double *values,
                                  size_t width) {
  wick_tensor labels =
      wick_tensor_new(table->ctx, WICK_F64, WICK_SHAPE((int64_t)data->samples, (int64_t)width));
  WICK_EACH(part, data->parts) {
    const wick_table_row *row = find_file(rows, part->path);
    if (!row || row == &ambiguous)
      wick_fail(table->ctx, WICK_BAD_INPUT, "'%s' has %s line for '%s'; %s", table->path,
                row ? "more than one" : "no", part->path, missing_line_cure(part->path));
    for (size_t sample = part->first; sample < part->first + part->count; sample++)
      memcpy((double *)labels.data + sample * width,
             values + (size_t)(row - table->rows.items) * width, width * sizeof *values);
  }
  return labels;
}

static wick_tensor read_csv_labels(wick_context *ctx, const char *path,
                                   const wick_data_outline *data) {
  wick_table table = wick_read_table(ctx, path);
  if (table.remark)
    wick_tell(ctx, WICK_WARNING, "%s", table.remark);
  column_list columns = label_columns(&table);
  const double *values = wick_table_numbers(&table, columns.items, columns.count);
  for (size_t column = 0; data->parts.count > 1 && column < table.width; column++) {
    if (wick_column_is_numeric(&table, column))
      continue;
    wick_map rows = index_paths(&table, column);
    if (names_files(&rows, data) || names_such_files(&table, column, data))
      return labels_by_file(&table, &rows, data, values, columns.count);
  }
  wick_shape shape = WICK_SHAPE((int64_t)table.rows.count, (int64_t)columns.count);
  return (wick_tensor){{WICK_F64, shape}, (void *)values};
}

wick_tensor wick_read_labels(wick_context *ctx, const char *path, const wick_dataset *data,
                             size_t wanted) {
  const wick_data_outline *outline = wick_dataset_outline(data);
  wick_tensor labels = wick_data_format_of(ctx, path) == &wick_csv_data
                           ? read_csv_labels(ctx, path, outline)
                           : wick_read_npy(ctx, path);
  size_t count = (size_t)wick_elements(labels.type.shape);
  size_t filled = wick_dataset_count(data) * outline->batch;
  if (count == wanted || count * filled != wanted * outline->samples)
    return labels;
  wick_tensor more = wick_tensor_new(ctx, WICK_F64, WICK_SHAPE((int64_t)wanted));
  for (size_t i = 0; i < wanted; i++)
    wick_tensor_set(&more, (int64_t)i, wick_tensor_get(&labels, (int64_t)(i % count)));
  return more;
}
