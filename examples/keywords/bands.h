/* Turns audio into what the model hears: the loudness of 16 bands in each frame of 20 ms. */
#ifndef BANDS_H
#define BANDS_H

#include <stdint.h>

enum { SAMPLE_RATE = 8000, FRAME_SAMPLES = 160, BAND_COUNT = 16 };

/* A second-order band-pass filter for each band. */
typedef struct filter_bank {
  struct {
    float gain, feedback[2], memory[2];
  } filters[BAND_COUNT];
} filter_bank;

void start_filters(filter_bank *bank);
void measure_bands(filter_bank *bank, const int16_t samples[FRAME_SAMPLES],
                   float bands[BAND_COUNT]);

#endif
