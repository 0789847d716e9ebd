/* Scheduling, for time and memory together.
 *
 *   layout.c    gives each buffer a format and a memory
 *   stripes.c   works out what it takes to run some layers together, a few rows at a time
 *   plan.c      cuts the network into such groups, for the least time within a capacity
 *   allocate.c  gives the buffers their addresses
 *   commands.c  lists the operations, in order
 *   prefetch.c  fetches their constants ahead, into whatever SRAM is left
 *
 * Constants can always be read where they lie, so only the buffers have to fit. */
#ifndef WICK_CODEGEN_ETHOSU_SCHEDULE_SCHEDULE_H
#define WICK_CODEGEN_ETHOSU_SCHEDULE_SCHEDULE_H

#include "compiler/codegen/ethosu/schedule/blocks.h"
#include "compiler/codegen/ethosu/stream/operation.h"

enum { WICK_EU_LONGEST_GROUP = 12 };

/* ---- Groups ---- */

/* Consecutive layers that run together. */
typedef struct wick_eu_group {
  int first, end;
  int stripe;    /* the rows that the last layer makes at a time */
  int64_t bytes; /* of SRAM, with nothing overlaid */
  /* A result may start `lead` bytes below an input that ends here, and overwrite it as it goes.
   * With no lead, it does so value by value. */
  const wick_eu_buffer *leader, *follower;
  int64_t lead, saved_bytes;
  /* With its constants in SRAM, and where they lie. The second is 0 until it is needed. */
  double cycles, slow_cycles;
  int64_t constant_bytes;
} wick_eu_group;

typedef WICK_LIST(wick_eu_group) wick_eu_groups;

/* One choice of formats and memories, with what has been found out about it. */
typedef struct wick_eu_layout {
  wick_context *ctx;
  wick_eu_machine *machine;
  wick_eu_network *net;
  wick_eu_place *places;  /* by buffer, without offsets or rings */
  int64_t *bytes_before;  /* by layer: the SRAM that holds values from earlier ones */
  wick_eu_groups *groups; /* by their last layer; NULL until they are needed */
  int64_t whole_bytes;    /* the most SRAM that any layer needs on its own */
  int64_t constant_bytes; /* in all */
  bool has_stripes;       /* among those groups */
} wick_eu_layout;

/* ---- layout.c ---- */

/* A tight one wastes little on filling bricks. Where scratch is not in SRAM, buffers of more than
 * `spill_bytes` stay there. */
wick_eu_layout *wick_eu_lay_out(wick_context *ctx, wick_eu_machine *machine, wick_eu_network *net,
                                bool is_tight, int64_t spill_bytes);
bool wick_eu_same_layout(const wick_eu_layout *a, const wick_eu_layout *b);
/* 0 unless the buffer lies in SRAM. */
int64_t wick_eu_sram_bytes(const wick_eu_layout *layout, const wick_eu_buffer *buffer,
                           wick_eu_place place);

/* Those of a layer's views, but for constants. */
void wick_eu_places_of(const wick_eu_place *by_buffer, const wick_eu_layer *layer,
                       wick_eu_place places[WICK_EU_VIEWS]);
/* What a piece takes in those places. Its constants are in SRAM if they are `fetched`. */
const wick_eu_block *wick_eu_price(wick_eu_machine *m, wick_eu_piece piece,
                                   const wick_eu_place places[WICK_EU_VIEWS], bool fetched,
                                   wick_eu_block_limits limits);
/* All the layer's channels of some rows, in the faster of its forms. */
wick_eu_piece wick_eu_stripe_of(wick_eu_machine *m, const wick_eu_layer *layer, int rows,
                                const wick_eu_place places[WICK_EU_VIEWS], bool fetched,
                                double *cycles);
/* All that it reads of constants, but for a table. */
int64_t wick_eu_constant_bytes(const wick_npu_model *model, wick_eu_piece piece);

/* ---- stripes.c ---- */

typedef struct wick_eu_step {
  int layer;
  wick_eu_rows rows;
} wick_eu_step;

typedef WICK_LIST(wick_eu_step) wick_eu_steps;

/* Adds the groups that end with a layer to the layout's. */
void wick_eu_find_groups(wick_eu_layout *layout, int last, bool with_stripes);
double wick_eu_slow_cycles(const wick_eu_layout *layout, wick_eu_group *group);
/* Its stripes, in order. Those buffers that it rolls get their rings in `places`. */
wick_eu_steps wick_eu_unroll(wick_context *ctx, const wick_eu_layout *layout,
                             const wick_eu_group *group, wick_eu_place *places);

/* ---- Schedules ---- */

/* A group, as a plan uses it. */
typedef struct wick_eu_stage {
  const wick_eu_group *group;
  bool trails, fetches; /* it overlays its follower; it is meant to have its constants in SRAM */
  int64_t held_bytes;   /* of those, at once */
  wick_eu_steps steps;
  int first_command, end_command;
} wick_eu_stage;

static inline int64_t wick_eu_stage_bytes(const wick_eu_stage *stage) {
  return stage->group->bytes - (stage->trails ? stage->group->saved_bytes : 0);
}

enum {
  WICK_EU_WEIGHTS = WICK_EU_IFM2 + 1, /* after the constant operands */
  WICK_EU_SCALES,                     /* if they are not with the weights */
  WICK_EU_TABLE,
  WICK_EU_CONSTANTS
};

/* One operation. */
typedef struct wick_eu_command {
  wick_eu_piece piece;
  bool follows_like; /* it is a further slice or row of a step, and waits for nothing */
  wick_eu_block_limits limits;
  bool part_kernel_first;
  const wick_eu_parcel *parcels[WICK_EU_CONSTANTS];
  int64_t copies[WICK_EU_CONSTANTS]; /* where each lies in SRAM; -1 if it does not */
  uint32_t table_offset;             /* in the NPU's own memory */
} wick_eu_command;

/* A DMA, from the constants if `from` is -1 and otherwise from SRAM. */
typedef struct wick_eu_transfer {
  int before; /* that command */
  const wick_eu_parcel *parcel;
  int64_t from, to;
  bool loads_table;
} wick_eu_transfer;

/* Free SRAM comes in fragments, and no estimate tells how well constants will fit those. So several
 * ways to allow for that are tried. */
typedef struct wick_eu_tactic {
  double usable_room; /* the share of free SRAM that a plan counts on for fetching ahead */
  bool reserves;      /* room for each stage's own constants, among the buffers */
  double slice_size;  /* relative to the usual */
  double optimism;    /* how much more room than there is a stage counts on */
} wick_eu_tactic;

typedef struct wick_eu_schedule {
  wick_context *ctx;
  wick_eu_layout *layout;
  wick_eu_tactic tactic;
  WICK_LIST(wick_eu_stage) stages;
  int64_t planned_bytes;                  /* the most that any stage was expected to need */
  wick_eu_place *places;                  /* by buffer */
  int64_t region_bytes[WICK_NPU_REGIONS]; /* for the buffers */
  WICK_LIST(wick_eu_command) commands;
  WICK_LIST(wick_eu_transfer) transfers;
  int64_t sram_bytes; /* with the constants' copies */
  double cycles;      /* an estimate */
} wick_eu_schedule;

/* Each step needs those before it. The first returns false if no plan is within the capacity; the
 * second may find that the buffers need more than it expected. */
bool wick_eu_plan(wick_eu_schedule *s, int64_t capacity);
void wick_eu_allocate(wick_eu_schedule *s, int64_t capacity);
void wick_eu_list_commands(wick_eu_schedule *s, int64_t capacity);
/* May be done again, once the sizes of weights are known. */
void wick_eu_prefetch(wick_eu_schedule *s, int64_t capacity);

#endif
