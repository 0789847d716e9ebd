/* Data files for a program's inputs. */
#ifndef WICK_SIMULATOR_PROGRAM_FEED_H
#define WICK_SIMULATOR_PROGRAM_FEED_H

#include "formats/data/script.h"
#include "simulator/program/methods.h"

/* Samples are as exported or as the program holds them; with `raw`, only the latter. Another
 * compiler's program has no names for its inputs, and takes an .npz's arrays in their order. */
wick_dataset *wick_open_program_data(wick_context *ctx, const wick_contents *contents,
                                     const char *path, wick_image_options images, bool raw);
/* The same for calls of any of the methods. Data that names none is for `method`, unless that is
 * NULL. */
wick_script wick_open_program_script(wick_context *ctx, wick_all_contents all, wick_strings data,
                                     const char *method, wick_image_options images, bool raw);

#endif
