/* Finding the fastest schedule of one network within some SRAM. */
#ifndef WICK_CODEGEN_ETHOSU_SEARCH_H
#define WICK_CODEGEN_ETHOSU_SEARCH_H

#include "compiler/codegen/ethosu/schedule/schedule.h"

typedef struct wick_eu_search {
  wick_context *ctx;
  WICK_LIST(wick_eu_layout *) layouts;
  int64_t whole_bytes; /* enough to run each layer whole */
  int64_t ample_bytes; /* more is of no use */
  int64_t least_bytes; /* -1 until it is needed */
  wick_eu_layout *least_layout;
  int64_t least_plan; /* the capacity to plan for, to get there */
} wick_eu_search;

wick_eu_search *wick_eu_start_search(wick_context *ctx, wick_eu_machine *m, wick_eu_network *net);

/* The SRAM of the smallest schedule that can be found. */
int64_t wick_eu_least_bytes(wick_eu_search *search);

/* The smallest, if none is within the capacity. It has a child of `ctx` to itself. A quick search
 * takes a fraction of the time, and is good for comparing capacities. */
wick_eu_schedule *wick_eu_best_schedule(wick_context *ctx, wick_eu_search *search, int64_t capacity,
                                        bool is_quick);

#endif
