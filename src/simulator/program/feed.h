/* Data files for a program's inputs. */
#ifndef WICK_SIMULATOR_PROGRAM_FEED_H
#define WICK_SIMULATOR_PROGRAM_FEED_H

#include "formats/data/dataset.h"
#include "simulator/program/contents.h"

/* What data for a port may look like. Images are normalised as its folded preprocessing does. */
wick_data_input wick_port_data_input(wick_context *ctx, const wick_pte_port *port);

/* Samples are as exported or as the program holds them; with `raw`, only the latter. Another
 * compiler's program has no names for its inputs, and takes an .npz's arrays in their order. */
wick_dataset *wick_open_program_data(wick_context *ctx, const wick_contents *contents,
                                     const char *path, wick_image_options images, bool raw);

#endif
