/* Joins the samples of a path's files, and cuts them into the model's batches. */
#include "formats/data/dataset.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/warnings.h"
#include "formats/data/folder.h"

struct wick_dataset {
  wick_context *ctx;
  wick_data_spec spec;
  const wick_data_format *format;
  wick_data_outline outline;
  bool stacked;

  /* The file that is open, and the item of it that was read last. */
  wick_context *file_ctx, *item_ctx, *batch_ctx;
  const wick_data_part *part; /* or NULL */
  wick_data_file file;
  size_t item_index;
  wick_sample item; /* without tensors if there is none */
};

wick_data_input wick_port_data_input(wick_context *ctx, const wick_port_form *port) {
  wick_data_input input = {port->name, wick_port_exported_type(port)};
  if (!wick_type_equal(input.type, port->type))
    input.native = wick_duplicate(ctx, &port->type, sizeof port->type);
  if (port->channel_count == 0 || wick_dtype_size(port->type.dtype) != 1)
    return input;
  double zero = (double)(port->zero_point - wick_dtype_min(port->type.dtype));
  for (int i = 0; i < (int)WICK_COUNT(input.pixel_mean); i++) {
    int channel = WICK_MIN(i, port->channel_count - 1);
    input.pixel_mean[i] = (float)((zero + port->mean[channel] / port->scale) / 255);
    input.pixel_std[i] = (float)(port->std[channel] / port->scale / 255);
  }
  return input;
}

/* Replaces a context with an empty one. */
static wick_context *renew(const wick_dataset *dataset, wick_context **ctx) {
  wick_context *fresh = wick_context_child(dataset->ctx);
  wick_context_destroy(*ctx);
  return *ctx = fresh;
}

static void open_part(wick_dataset *dataset, const wick_data_part *part) {
  dataset->part = NULL;
  dataset->item.tensors = NULL;
  dataset->file =
      dataset->format->open(renew(dataset, &dataset->file_ctx), part->path, &dataset->spec);
  dataset->part = part;
}

/* What the files have in common, gathered as they are first opened. */
typedef struct survey {
  const char *convention, *convention_path;
  bool is_regrouped;
  struct {
    const char *first;
    size_t files;
  } remarks[WICK_MAX_REMARKS];
} survey;

static void survey_file(wick_dataset *dataset, survey *s) {
  wick_context *ctx = dataset->ctx;
  const wick_data_file *file = &dataset->file;
  if (file->convention && !s->convention) {
    s->convention = wick_format(ctx, "%s", file->convention);
    s->convention_path = dataset->part->path;
  }
  if (file->convention && !wick_same(file->convention, s->convention))
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' has %.200s, but '%s' has %.200s; %s", dataset->part->path,
              file->convention, s->convention_path, s->convention, dataset->format->how_to_agree);

  bool is_regrouped = (size_t)file->batch != dataset->outline.batch;
  if (is_regrouped && dataset->spec.has_state && file->is_series)
    wick_fail(ctx, WICK_BAD_INPUT,
              "'%s' has batches of %" PRId64 ", but the model has a batch of %zu and keeps state, "
              "so regrouping would mix its sequences; give arrays of the input's own shape, with "
              "the calls on one more leading axis",
              dataset->part->path, file->batch, dataset->outline.batch);
  s->is_regrouped |= is_regrouped;

  for (int i = 0; i < WICK_MAX_REMARKS; i++)
    if (file->remarks[i] && s->remarks[i].files++ == 0)
      s->remarks[i].first = wick_format(ctx, "%s", file->remarks[i]);
}

static void report_survey(const wick_dataset *dataset, const survey *s, const char *path) {
  wick_context *ctx = dataset->ctx;
  for (int i = 0; i < WICK_MAX_REMARKS; i++)
    if (s->remarks[i].files > 1)
      wick_tell(ctx, WICK_WARNING, "%s (and likewise for %zu more of the files)",
                s->remarks[i].first, s->remarks[i].files - 1);
    else if (s->remarks[i].files)
      wick_tell(ctx, WICK_WARNING, "%s", s->remarks[i].first);

  size_t samples = dataset->outline.samples, batch = dataset->outline.batch;
  if (samples % batch)
    wick_tell(ctx, WICK_WARNING,
              "'%s' has %zu sample%s, and the model a batch of %zu; the last batch is filled up by "
              "repeating %zu from the start",
              path, samples, samples == 1 ? "" : "s", batch, batch - samples % batch);
  else if (s->is_regrouped)
    wick_tell(ctx, WICK_DETAIL, "the %zu samples of '%s' are regrouped into batches of %zu",
              samples, path, batch);
}

wick_dataset *wick_dataset_open(wick_context *ctx, const char *path, const wick_data_spec *spec) {
  wick_data_files files = wick_find_data(ctx, path);
  wick_warn_of_skipped(ctx, path, &files);
  if (files.format != &wick_image_data &&
      (spec->images.resize || spec->images.mean || spec->images.std))
    wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING},
              "the image options do nothing here: '%s' holds %s", path, files.what);

  wick_dataset *dataset = WICK_NEW(ctx, wick_dataset, 1);
  *dataset = (wick_dataset){ctx, *spec, files.format, .stacked = wick_is_folder(ctx, path)};
  wick_data_outline *outline = &dataset->outline;
  outline->batch = (size_t)wick_model_batch(spec);
  WICK_EACH(file, files.paths)
    WICK_PUSH(ctx, &outline->parts, (wick_data_part){*file});

  survey s = {0};
  WICK_EACH(part, outline->parts) {
    open_part(dataset, part);
    survey_file(dataset, &s);
    part->first = outline->samples;
    part->count = dataset->file.count * (size_t)dataset->file.batch;
    outline->samples += part->count;
    dataset->stacked |= dataset->file.is_series || part->count > outline->batch;
  }
  if (outline->samples == 0)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' holds no samples; give at least one", path);
  report_survey(dataset, &s, path);
  return dataset;
}

size_t wick_dataset_count(const wick_dataset *dataset) {
  return (dataset->outline.samples + dataset->outline.batch - 1) / dataset->outline.batch;
}

bool wick_dataset_is_stacked(const wick_dataset *dataset) {
  return dataset->stacked;
}

const wick_data_outline *wick_dataset_outline(const wick_dataset *dataset) {
  return &dataset->outline;
}

/* Reads the item that holds a sample, and returns the sample's position in it. */
static size_t seek(wick_dataset *dataset, size_t sample) {
  const wick_data_part *part = dataset->part ? dataset->part : dataset->outline.parts.items;
  while (sample < part->first)
    part--;
  while (sample >= part->first + part->count)
    part++;
  if (part != dataset->part)
    open_part(dataset, part);
  const wick_data_file *file = &dataset->file;
  if (file->count * (size_t)file->batch != part->count)
    wick_fail(dataset->ctx, WICK_IO_ERROR, "'%s' changed while it was being read", part->path);

  size_t index = (sample - part->first) / (size_t)file->batch;
  if (!dataset->item.tensors || index != dataset->item_index) {
    dataset->item.tensors = NULL;
    wick_context *ctx = renew(dataset, &dataset->item_ctx);
    const char *name = file->is_series ? wick_format(ctx, "sample %zu of '%s'", index, part->path)
                                       : wick_format(ctx, "'%s'", part->path);
    wick_tensor *tensors = WICK_NEW(ctx, wick_tensor, dataset->spec.input_count);
    dataset->format->read(ctx, file, index, name, tensors);
    dataset->item = (wick_sample){name, tensors, index == 0};
    dataset->item_index = index;
  }
  return (sample - part->first) % (size_t)file->batch;
}

/* Copies sample `from` of the current item to position `to` of a batch. */
static void copy_sample(const wick_dataset *dataset, size_t from, wick_tensor *batch, size_t to) {
  for (size_t i = 0; i < dataset->spec.input_count; i++) {
    const wick_tensor *item = &dataset->item.tensors[i];
    wick_type type = item->type;
    type.shape.dims[0] = (int64_t)dataset->outline.batch;
    if (to == 0)
      batch[i] = wick_tensor_new(dataset->batch_ctx, type.dtype, type.shape);
    if (!wick_type_equal(type, batch[i].type))
      wick_fail(dataset->ctx, WICK_BAD_INPUT,
                "%s is not in the form of the data before it; give all as exported, or all raw",
                dataset->item.name);
    size_t bytes = wick_type_bytes(type) / dataset->outline.batch;
    memcpy((uint8_t *)batch[i].data + to * bytes, (uint8_t *)item->data + from * bytes, bytes);
  }
}

wick_sample wick_dataset_read(wick_dataset *dataset, size_t index) {
  assert(index < wick_dataset_count(dataset));
  size_t batch = dataset->outline.batch, first = index * batch;
  size_t position = seek(dataset, first);
  if (position == 0 && (size_t)dataset->file.batch == batch) {
    wick_sample whole = dataset->item;
    dataset->item.tensors = NULL; /* the caller may write to them */
    return whole;
  }

  wick_context *ctx = renew(dataset, &dataset->batch_ctx);
  wick_tensor *tensors = WICK_NEW(ctx, wick_tensor, dataset->spec.input_count);
  wick_sample sample = {
      wick_format(ctx, "%s%s", batch > 1 ? "the batch from " : "", dataset->item.name), tensors,
      dataset->item.starts_sequence && position == 0};
  for (size_t to = 0; to < batch; to++)
    copy_sample(dataset, seek(dataset, (first + to) % dataset->outline.samples), tensors, to);
  return sample;
}
