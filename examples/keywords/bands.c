/* The same arithmetic as bands_of() in train.py. */
#include "bands.h"

#include <math.h>

static const float PI = 3.14159265F, LOWEST_HERTZ = 150, SPACING = 1.235F, QUALITY = 4;

void start_filters(filter_bank *bank) {
  *bank = (filter_bank){0};
  for (int band = 0; band < BAND_COUNT; band++) {
    float angle = 2 * PI * LOWEST_HERTZ * powf(SPACING, (float)band) / SAMPLE_RATE;
    float width = sinf(angle) / (2 * QUALITY);
    bank->filters[band].gain = width / (1 + width);
    bank->filters[band].feedback[0] = 2 * cosf(angle) / (1 + width);
    bank->filters[band].feedback[1] = (width - 1) / (1 + width);
  }
}

void measure_bands(filter_bank *bank, const int16_t samples[FRAME_SAMPLES],
                   float bands[BAND_COUNT]) {
  for (int band = 0; band < BAND_COUNT; band++) {
    const float *feedback = bank->filters[band].feedback;
    float *memory = bank->filters[band].memory, energy = 0;
    for (int i = 0; i < FRAME_SAMPLES; i++) {
      float in = bank->filters[band].gain * (float)samples[i] / 32768;
      float out = in + memory[0];
      memory[0] = feedback[0] * out + memory[1];
      memory[1] = feedback[1] * out - in;
      energy += out * out;
    }
    bands[band] = logf(1 + energy / FRAME_SAMPLES * 1e6F) / 10;
  }
}
