#include "formats/data/folder.h"

#include <strings.h>

#include "base/text.h"
#include "formats/file_kind.h"

enum { MAX_FOLDER_DEPTH = 4, TIERS = 3 };

/* A folder is read in one format: of the first tier that it has, the one with the most files.
 * Arrays are often kept beside the clips that they were made from, and a CSV index beside anything.
 */
static const struct row {
  const char *what;
  const char *extensions[5];
  wick_file_kind kind;
  int tier;
  const wick_data_format *format;
} rows[] = {
    {"arrays", {".npz", ".npy"}, WICK_FILE_NPZ, 0, &wick_array_data},
    {"images", {".png", ".jpg", ".jpeg", ".bmp"}, WICK_FILE_IMAGE, 0, &wick_image_data},
    {"audio", {".wav"}, WICK_FILE_AUDIO, 1, &wick_audio_data},
    {"tables", {".csv", ".tsv"}, WICK_FILE_TEXT, 2, &wick_csv_data},
};

typedef struct row row;

static const row *row_by_extension(const char *path) {
  for (const row *r = rows; r < rows + WICK_COUNT(rows); r++)
    for (const char *const *extension = r->extensions; *extension; extension++)
      if (wick_has_extension(path, *extension))
        return r;
  return NULL;
}

static const row *row_of_file(wick_context *ctx, const char *path) {
  wick_file_kind kind = wick_file_kind_of(ctx, path);
  if (kind == WICK_FILE_WORKBOOK)
    wick_refuse_file(ctx, path, WICK_FILE_NPZ);
  const row *named = row_by_extension(path);
  /* Text has no signature, so it does not overrule a name. */
  for (const row *r = rows; r < rows + WICK_COUNT(rows); r++)
    if (r->kind == (kind == WICK_FILE_NPY ? WICK_FILE_NPZ : kind) &&
        !(named && kind == WICK_FILE_TEXT))
      return r;
  return named ? named : rows;
}

const wick_data_format *wick_data_format_of(wick_context *ctx, const char *path) {
  return row_of_file(ctx, path)->format;
}

/* Labels and expected results are often kept beside the inputs. */
static bool is_answer(const char *path, const row *r) {
  return r && (r->format == &wick_array_data || r->format == &wick_csv_data) &&
         (strncasecmp(wick_base_name(path), "labels.", 7) == 0 ||
          strncasecmp(wick_base_name(path), "expected.", 9) == 0);
}

typedef struct search {
  wick_context *ctx;
  int tier;
  size_t counts[WICK_COUNT(rows)]; /* within the tier */
  wick_paths files, unread_folders;
} search;

/* A folder with no data of its own stands for its subfolders, such as one for each class. */
static void collect(search *s, const char *folder, int depth) {
  wick_paths entries = wick_list_folder(s->ctx, folder), subfolders = {0};
  bool has_data = false;
  WICK_EACH(path, entries) {
    const row *r = row_by_extension(*path);
    if (wick_is_folder(s->ctx, *path)) {
      WICK_PUSH(s->ctx, &subfolders, *path);
    } else if (!is_answer(*path, r)) {
      WICK_PUSH(s->ctx, &s->files, *path);
      if (r && r->tier == s->tier) {
        s->counts[r - rows]++;
        has_data = true;
      }
    }
  }
  WICK_EACH(path, subfolders)
    if (has_data || depth == MAX_FOLDER_DEPTH)
      WICK_PUSH(s->ctx, &s->unread_folders, *path);
    else
      collect(s, *path, depth + 1);
}

static wick_data_files take_format(const search *s, const row *r) {
  wick_data_files files = {r->format, r->what, .skipped_folders = s->unread_folders};
  WICK_EACH(path, s->files) {
    wick_paths *list = row_by_extension(*path) == r ? &files.paths : &files.skipped_files;
    WICK_PUSH(s->ctx, list, *path);
  }
  return files;
}

wick_data_files wick_find_data(wick_context *ctx, const char *path) {
  if (!wick_is_folder(ctx, path)) {
    const row *r = row_of_file(ctx, path);
    wick_data_files files = {r->format, r->what};
    WICK_PUSH(ctx, &files.paths, wick_format(ctx, "%s", path));
    return files;
  }
  for (int tier = 0; tier < TIERS; tier++) {
    search s = {ctx, tier};
    collect(&s, path, 0);
    size_t best = 0;
    for (size_t i = 1; i < WICK_COUNT(rows); i++)
      if (s.counts[i] > s.counts[best])
        best = i;
    if (s.counts[best])
      return take_format(&s, &rows[best]);
  }
  wick_text extensions = {ctx};
  for (const row *r = rows; r < rows + WICK_COUNT(rows); r++)
    for (const char *const *extension = r->extensions; *extension; extension++)
      wick_print(&extensions, "%s%s", extensions.size ? ", " : "", *extension);
  wick_fail(ctx, WICK_BAD_INPUT,
            "the folder '%s' holds no data; put files of one of these kinds in it: %s", path,
            wick_text_string(&extensions));
}

static void describe(wick_text *text, wick_paths paths, const char *noun) {
  if (paths.count)
    wick_print(text, "%s%zu %s%s '%s'", text->size ? ", and " : "", paths.count, noun,
               paths.count == 1 ? "," : "s, such as", paths.items[0]);
}

void wick_warn_of_skipped(wick_context *ctx, const char *path, const wick_data_files *files) {
  wick_text skipped = {ctx};
  describe(&skipped, files->skipped_files, "file");
  describe(&skipped, files->skipped_folders, "folder");
  if (skipped.size)
    wick_tell(ctx, WICK_WARNING, "reading %zu file%s of %s in '%s', and skipping %s",
              files->paths.count, files->paths.count == 1 ? "" : "s", files->what, path,
              wick_text_string(&skipped));
}

void wick_protect_input(wick_context *ctx, const char *input, const char *output) {
  if (!input || !wick_exists(ctx, output))
    return;
  wick_context *scratch = wick_context_child(ctx);
  bool is_input = wick_is_same_file(input, output);
  wick_paths members =
      wick_is_folder(ctx, input) ? wick_find_data(scratch, input).paths : (wick_paths){0};
  WICK_EACH(member, members)
    is_input |= wick_is_same_file(*member, output);
  wick_context_destroy(scratch);
  if (is_input)
    wick_fail(ctx, WICK_BAD_OPTION, "'%s' is also an input; write to another file", output);
}
