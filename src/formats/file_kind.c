#include "formats/file_kind.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/file.h"
#include "formats/zip.h"

#define EXPORT "torch.export.save(torch.export.export(model.eval(), example_inputs), 'model.pt2')"

enum { HEAD_BYTES = 512 };

static const struct {
  const char *what;
  const char *cure;       /* whatever was wanted */
  const char *as_a_model; /* how to get a .pt2 from it */
  const char *how_to_get; /* when this is what was wanted */
} kinds[] = {
    [WICK_FILE_UNKNOWN] = {"a file of a kind that Wick does not know"},
    [WICK_FILE_PT2] = {"an exported PyTorch model (.pt2)", .how_to_get = "make one with " EXPORT},
    [WICK_FILE_PTE] = {"a compiled program (.pte)",
                       .as_a_model = "give the .pt2 that it was compiled from",
                       .how_to_get = "make one from a .pt2 with `wick compile`"},
    [WICK_FILE_TOSA] = {"a TOSA graph (.tosa)",
                        .how_to_get = "make one with `wick compile --keep FOLDER`"},
    [WICK_FILE_NPY] = {"a NumPy array (.npy)",
                       .how_to_get = "make one with numpy.save('data.npy', array)"},
    [WICK_FILE_NPZ] = {"a NumPy archive (.npz)",
                       .how_to_get = "make one with numpy.savez('data.npz', input_name=array)"},
    [WICK_FILE_IMAGE] = {"a PNG, JPEG or BMP image", .how_to_get = "convert it to one of those"},
    [WICK_FILE_AUDIO] = {"a WAV file", .how_to_get = "convert it to one"},
    [WICK_FILE_TEXT] = {"a text file"},
    [WICK_FILE_OLD_PT2] = {"a model exported by PyTorch 2.8 or older, which pickles its weights",
                           "Wick never unpickles, so export it again with torch 2.9 or "
                           "later: " EXPORT},
    [WICK_FILE_CHECKPOINT] = {"a pickle or a torch.save() checkpoint (.pt, .pth)",
                              .as_a_model = "load it into its nn.Module in PyTorch, then " EXPORT},
    [WICK_FILE_TORCHSCRIPT] = {"a TorchScript module (.pt)",
                               .as_a_model = "export the nn.Module that it came from: " EXPORT},
    [WICK_FILE_SAFETENSORS] = {"a .safetensors file, which holds only tensors",
                               .as_a_model = "load it into its nn.Module in PyTorch, then " EXPORT},
    [WICK_FILE_ONNX] = {"an ONNX model (.onnx)"},
    [WICK_FILE_TFLITE] = {"a TensorFlow Lite model (.tflite)"},
    [WICK_FILE_KERAS] = {"an HDF5 or Keras file (.h5, .keras)"},
    [WICK_FILE_WORKBOOK] = {"a spreadsheet's workbook (.xlsx, .xls, .ods)",
                            "save the sheet as CSV"},
    [WICK_FILE_LFS_POINTER] = {"a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    [WICK_FILE_WEB_PAGE] = {"a web page", "download the file itself, from its raw link"},
    [WICK_FILE_ARCHIVE] = {"an archive of other files", "unpack it, and name the file inside"},
    [WICK_FILE_BROKEN_ZIP] = {"a truncated or damaged zip archive", "save or copy it again"},
    [WICK_FILE_EMPTY] = {"an empty file", "save or copy it again"},
    [WICK_FILE_FOLDER] = {"a folder", "name a file"},
};

#define SIGNATURE(offset, bytes, kind)                                                             \
  { offset, bytes, sizeof(bytes) - 1, kind }

static const struct {
  size_t offset;
  const char *bytes;
  size_t size;
  wick_file_kind kind;
} signatures[] = {
    SIGNATURE(4, "ET1", WICK_FILE_PTE),
    SIGNATURE(4, "TOSA", WICK_FILE_TOSA),
    SIGNATURE(4, "TFL3", WICK_FILE_TFLITE),
    SIGNATURE(0, "PK\3\4", WICK_FILE_BROKEN_ZIP), /* until it opens */
    SIGNATURE(0, "PK\5\6", WICK_FILE_BROKEN_ZIP),
    SIGNATURE(0, "\x93NUMPY", WICK_FILE_NPY),
    SIGNATURE(0, "\x89PNG", WICK_FILE_IMAGE),
    SIGNATURE(0, "\xff\xd8\xff", WICK_FILE_IMAGE),
    SIGNATURE(8, "WAVE", WICK_FILE_AUDIO),
    SIGNATURE(0, "\x89HDF", WICK_FILE_KERAS),
    SIGNATURE(0, "\x80\2", WICK_FILE_CHECKPOINT),
    SIGNATURE(0, "\x80\3", WICK_FILE_CHECKPOINT),
    SIGNATURE(0, "\x80\4", WICK_FILE_CHECKPOINT),
    SIGNATURE(0, "\x80\5", WICK_FILE_CHECKPOINT),
    SIGNATURE(5, "\0\0\0{\"", WICK_FILE_SAFETENSORS),
    SIGNATURE(0, "\xd0\xcf\x11\xe0", WICK_FILE_WORKBOOK),
    SIGNATURE(0, "version https://git-lfs", WICK_FILE_LFS_POINTER),
    SIGNATURE(0, "\x1f\x8b", WICK_FILE_ARCHIVE),
    SIGNATURE(257, "ustar", WICK_FILE_ARCHIVE),
};

static bool has_member(const wick_zip *zip, const char *suffix) {
  WICK_EACH(member, zip->members)
    if (wick_ends_with(member->name, suffix))
      return true;
  return false;
}

static wick_file_kind kind_of_zip(const wick_zip *zip) {
  if (!zip)
    return WICK_FILE_BROKEN_ZIP;
  if (has_member(zip, "_weights_config.json"))
    return WICK_FILE_PT2;
  if (has_member(zip, "serialized_exported_program.json") ||
      has_member(zip, "data/weights/model.pt"))
    return WICK_FILE_OLD_PT2;
  if (has_member(zip, "archive_format"))
    return WICK_FILE_PT2;
  if (has_member(zip, "/constants.pkl"))
    return WICK_FILE_TORCHSCRIPT;
  if (has_member(zip, "data.pkl"))
    return WICK_FILE_CHECKPOINT;
  if (has_member(zip, ".weights.h5"))
    return WICK_FILE_KERAS;
  if (has_member(zip, "xl/workbook.xml") || has_member(zip, "content.xml"))
    return WICK_FILE_WORKBOOK;
  return has_member(zip, ".npy") || zip->members.count == 0 ? WICK_FILE_NPZ : WICK_FILE_ARCHIVE;
}

static bool is_text(const char *head, size_t size) {
  if (wick_starts_with(head, "\xff\xfe") || wick_starts_with(head, "\xfe\xff"))
    return true; /* UTF-16 */
  for (size_t i = 0; i < size; i++)
    if ((unsigned char)head[i] < ' ' && head[i] != '\n' && head[i] != '\r' && head[i] != '\t')
      return false;
  return true;
}

/* `head` is the start of the file, with zeros after it. */
static wick_file_kind kind_of_head(const char *head, size_t size, const char *path) {
  if (size == 0)
    return WICK_FILE_EMPTY;
  for (size_t i = 0; i < WICK_COUNT(signatures); i++)
    if (memcmp(head + signatures[i].offset, signatures[i].bytes, signatures[i].size) == 0)
      return signatures[i].kind;
  /* Text may start with "BM" too, but not with the size of a header after it. */
  if (wick_starts_with(head, "BM") && head[14] && memcmp(head + 15, "\0\0\0", 3) == 0 && size > 18)
    return WICK_FILE_IMAGE;
  /* ONNX has no signature, but starts with its version and then one of a few fields. */
  if (head[0] == 8 && head[2] && strchr("\x12\x1a\x22\x28\x32\x3a\x42", head[2]))
    return WICK_FILE_ONNX;
  const char *start = head + strspn(head, " \r\n\t");
  if (strncasecmp(start, "<!doctype html", 14) == 0 || strncasecmp(start, "<html", 5) == 0)
    return WICK_FILE_WEB_PAGE;
  if (wick_has_extension(path, ".onnx"))
    return WICK_FILE_ONNX;
  return is_text(head, size) ? WICK_FILE_TEXT : WICK_FILE_UNKNOWN;
}

wick_file_kind wick_file_kind_of(wick_context *ctx, const char *path) {
  if (wick_is_folder(ctx, path))
    return WICK_FILE_FOLDER;
  wick_context *scratch = wick_context_child(ctx);
  char head[HEAD_BYTES] = {0};
  size_t size = wick_read_at(wick_open_file(scratch, path), 0, head, sizeof head - 1);
  wick_file_kind kind = kind_of_head(head, size, path);
  if (kind == WICK_FILE_BROKEN_ZIP)
    kind = kind_of_zip(wick_zip_try_open(scratch, path));
  wick_context_destroy(scratch);
  return kind;
}

void wick_refuse_file(wick_context *ctx, const char *path, wick_file_kind wanted) {
  wick_file_kind kind = wick_file_kind_of(ctx, path);
  if (kind == wanted && wanted != WICK_FILE_UNKNOWN)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is damaged; save or copy it again", path);
  if (kinds[kind].cure)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is %s; %s", path, kinds[kind].what, kinds[kind].cure);
  if (wanted == WICK_FILE_UNKNOWN)
    wanted = WICK_FILE_PT2;
  bool converts = wanted == WICK_FILE_PT2 && kinds[kind].as_a_model;
  wick_fail(ctx, WICK_BAD_INPUT, "'%s' is %s, not %s; %s", path, kinds[kind].what,
            kinds[wanted].what, converts ? kinds[kind].as_a_model : kinds[wanted].how_to_get);
}

void wick_require_file(wick_context *ctx, const char *path, wick_file_kind wanted) {
  if (wick_file_kind_of(ctx, path) != wanted)
    wick_refuse_file(ctx, path, wanted);
}

void wick_require_program(wick_context *ctx, const char *path) {
  if (wick_file_kind_of(ctx, path) != WICK_FILE_TFLITE)
    wick_require_file(ctx, path, WICK_FILE_PTE);
}

void wick_refuse_placeholder(wick_context *ctx, const char *path, wick_bytes text) {
  char head[HEAD_BYTES] = {0};
  size_t size = WICK_MIN(text.size, sizeof head - 1);
  wick_file_kind kind = kind_of_head(memcpy(head, text.data, size), size, path);
  if (kind == WICK_FILE_LFS_POINTER || kind == WICK_FILE_WEB_PAGE)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is %s; %s", path, kinds[kind].what, kinds[kind].cure);
}
