/* Stepping through several views of the same sizes at once, and copying between two. */
#ifndef WICK_KERNELS_WALK_H
#define WICK_KERNELS_WALK_H

#include "view.h"

#define WICK_K_MAX_VIEWS 5

/* Visits rows in the memory order of the first view, with axes merged where every view allows.
 * Positions count from each view's offset, and a finished walk starts over, so one walk serves
 * views that slide. */
typedef struct wick_k_walk {
  int32_t at[WICK_K_MAX_VIEWS];   /* where the row starts in each view */
  int32_t step[WICK_K_MAX_VIEWS]; /* from one of its elements to the next */
  int32_t length;                 /* of every row; 0 if the views are empty */

  int32_t sizes[WICK_MAX_RANK], positions[WICK_MAX_RANK];
  int32_t strides[WICK_MAX_RANK][WICK_K_MAX_VIEWS];
  uint8_t rank, view_count;
  bool started;
} wick_k_walk;

void wick_k_walk_rows(wick_k_walk *walk, int count, const wick_k_view *const views[]);
/* A walk whose rows are single elements. */
void wick_k_walk_elements(wick_k_walk *walk, int count, const wick_k_view *const views[]);
/* A walk whose rows run along `axis`. */
void wick_k_walk_lanes(wick_k_walk *walk, int axis, int count, const wick_k_view *const views[]);
/* Moves to the first or the next row. Returns false after the last. */
bool wick_k_next(wick_k_walk *walk);

/* The last two arguments of the functions that start a walk. */
#define WICK_K_VIEWS(...)                                                                          \
  (int)(sizeof(const wick_k_view *[]){__VA_ARGS__} / sizeof(wick_k_view *)),                       \
      (const wick_k_view *const[]) {                                                               \
    __VA_ARGS__                                                                                    \
  }

/* Copies `length` elements of one type. */
void wick_k_move_row(const wick_k_view *to, int32_t to_at, int32_t to_step, const wick_k_view *from,
                     int32_t from_at, int32_t from_step, int32_t length);
/* The same between any two types of number. */
void wick_k_convert_row(const wick_k_view *to, int32_t to_at, int32_t to_step,
                        const wick_k_view *from, int32_t from_at, int32_t from_step,
                        int32_t length);
/* Copies along a walk that was started on `to` and `from`. */
void wick_k_move_rows(wick_k_walk *walk, const wick_k_view *to, const wick_k_view *from);

/* These check their arguments, and copy unless the call is only a check. */

/* Needs equal sizes and types. */
bool wick_k_move(const wick_rt_call *call, const wick_k_view *to, const wick_k_view *from);
/* Broadcasts and converts. */
bool wick_k_assign(const wick_rt_call *call, const wick_k_view *to, const wick_k_view *from);

#endif
