/* Sound files, cut into consecutive frames of the input's length. */
#include <inttypes.h>
#include <math.h>
#include <sndfile.h>

#include "base/text.h"
#include "formats/data/format.h"
#include "formats/file.h"
#include "formats/file_kind.h"

enum { MIXED, PADDED, DROPPED, TRUNCATED };

typedef struct clip {
  wick_file *file;
  sf_count_t size, position; /* in bytes */
  SNDFILE *sound;
  SF_INFO info;
  bool allow_nan;
  wick_type type; /* of a frame */
  int64_t length, channels;
  bool is_interleaved;
} clip;

/* How libsndfile reads a clip's file. */

static sf_count_t size_of(void *user) {
  return ((const clip *)user)->size;
}

static sf_count_t position_of(void *user) {
  return ((const clip *)user)->position;
}

static sf_count_t seek(sf_count_t offset, int whence, void *user) {
  clip *c = user;
  sf_count_t start = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? c->position : c->size, position;
  if (__builtin_add_overflow(start, offset, &position) || position < 0)
    return -1;
  return c->position = position;
}

static sf_count_t read_next(void *buffer, sf_count_t size, void *user) {
  clip *c = user;
  size_t read = wick_read_at(c->file, (uint64_t)c->position, buffer, (size_t)size);
  c->position += (sf_count_t)read;
  return (sf_count_t)read;
}

static void close_sound(void *sound) {
  sf_close(sound);
}

/* libsndfile reads as much as there is, but keeps the size that the header gave. */
static bool is_truncated(SNDFILE *sound, sf_count_t size) {
  SF_CHUNK_INFO chunk = {.id = "data", .id_size = 4};
  const SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(sound, &chunk);
  /* A recorder that writes to a pipe leaves the size near its maximum. */
  return found && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR &&
         chunk.datalen < 0x7fff0000 && chunk.datalen > size;
}

/* Finds the axes of time and channels, and returns the batch of a frame. */
static int64_t fit(wick_context *ctx, const char *path, const wick_data_spec *spec, clip *c) {
  const wick_data_input *input = wick_only_input(ctx, spec, "sound files", path);
  wick_shape whole = input->type.shape;
  /* (2, T) is a batch of two for a mono file, and otherwise two channels. So is (T, 2). */
  wick_shape axes = wick_long_axes(whole);
  bool has_no_batch =
      whole.rank == 2 &&
      (axes.rank == 1 || WICK_MIN(whole.dims[0], whole.dims[1]) == c->info.channels);
  int64_t batch = has_no_batch ? wick_model_batch(spec) : 1;
  c->type = wick_with_batch(spec, input->type, batch);
  axes = wick_long_axes(c->type.shape);

  c->is_interleaved = axes.rank == 2 && axes.dims[1] < axes.dims[0];
  c->channels = axes.rank == 2 ? axes.dims[c->is_interleaved] : 1;
  c->length = c->channels ? wick_elements(axes) / c->channels : 0;
  if (axes.rank > 2 || c->length == 0 || (c->channels != 1 && c->channels != c->info.channels))
    wick_fail(ctx, WICK_BAD_INPUT,
              "'%s' is a waveform of %d channel%s, which does not fit input '%s', %s; if the model "
              "takes features such as a spectrogram, compute them and give an .npz",
              path, c->info.channels, c->info.channels == 1 ? "" : "s", input->name,
              wick_type_text(ctx, input->type));
  if (c->type.dtype != WICK_I16 && !wick_dtype_is_float(c->type.dtype))
    wick_fail(ctx, WICK_BAD_INPUT,
              "sound feeds a float or int16 input, but '%s' is %s; give an .npz in place of '%s'",
              input->name, wick_type_text(ctx, input->type), path);
  return batch;
}

static wick_data_file open_audio(wick_context *ctx, const char *path, const wick_data_spec *spec) {
  wick_require_file(ctx, path, WICK_FILE_AUDIO);
  clip *c = WICK_NEW(ctx, clip, 1);
  c->allow_nan = spec->allow_nan;
  c->file = wick_open_file(ctx, path);
  c->size = (sf_count_t)wick_file_size(ctx, path);
  SF_VIRTUAL_IO reader = {size_of, seek, read_next, .tell = position_of};
  c->sound = sf_open_virtual(&reader, SFM_READ, &c->info, c);
  if (!c->sound)
    wick_fail(ctx, WICK_BAD_INPUT, "cannot decode '%s' (%s); save it again as a PCM WAV file", path,
              sf_strerror(NULL));
  wick_defer(ctx, close_sound, c->sound);
  int64_t batch = fit(ctx, path, spec, c), steps = c->info.frames;
  if (steps <= 0)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' holds no sound; record it again or remove it", path);

  size_t count = (size_t)WICK_MAX(steps / c->length, 1);
  wick_data_file file = {c, count, batch, count > 1};
  file.convention = wick_format(ctx, "a sample rate of %d Hz", c->info.samplerate);
  if (c->channels != c->info.channels)
    file.remarks[MIXED] = wick_format(
        ctx, "the %d channels of '%s' are averaged, as the input has one", c->info.channels, path);
  if (steps < c->length)
    file.remarks[PADDED] = wick_format(
        ctx, "'%s' has %" PRId64 " samples, and is padded with silence to the input's %" PRId64,
        path, steps, c->length);
  else if (steps % c->length)
    file.remarks[DROPPED] = wick_format(
        ctx,
        "the last %" PRId64 " samples of '%s' do not fill a frame of %" PRId64 ", and are dropped",
        steps % c->length, path, c->length);
  if (is_truncated(c->sound, c->size))
    file.remarks[TRUNCATED] =
        wick_format(ctx, "'%s' is shorter than its header says; copy it again", path);
  return file;
}

static double mean_of(const double *values, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++)
    sum += values[i];
  return sum / count;
}

static void read_audio(wick_context *ctx, const wick_data_file *file, size_t item, const char *name,
                       wick_tensor *tensors) {
  const clip *c = file->self;
  int64_t first = (int64_t)item * c->length, steps = WICK_MIN(c->length, c->info.frames - first);
  double *stored = wick_alloc(ctx, (size_t)steps, (size_t)c->info.channels * sizeof *stored);
  /* Some compressed encodings cannot seek, but can be read in order. */
  if ((sf_seek(c->sound, 0, SEEK_CUR) != first && c->info.seekable &&
       sf_seek(c->sound, first, SEEK_SET) != first) ||
      sf_readf_double(c->sound, stored, steps) != steps)
    wick_fail(ctx, WICK_BAD_INPUT, "cannot decode %s; save it again as a PCM WAV file", name);

  bool is_pcm = c->type.dtype == WICK_I16;
  wick_tensor frame = wick_tensor_new(ctx, c->type.dtype, c->type.shape);
  for (int64_t step = 0; step < steps; step++)
    for (int64_t channel = 0; channel < c->channels; channel++) {
      const double *values = stored + step * c->info.channels;
      double value = c->channels == 1 ? mean_of(values, c->info.channels) : values[channel];
      if (isnan(value) && (is_pcm || !c->allow_nan))
        wick_fail(ctx, WICK_BAD_INPUT, "%s has a NaN; mend or remove it", name);
      wick_tensor_set(&frame,
                      c->is_interleaved ? step * c->channels + channel : channel * c->length + step,
                      is_pcm ? nearbyint(value * 32768) : value);
    }
  tensors[0] = frame;
}

const wick_data_format wick_audio_data = {
    open_audio, read_audio, "resample them all to the rate that the model was trained on"};
