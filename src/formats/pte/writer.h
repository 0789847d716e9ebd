/* Describes the methods of an ExecuTorch program, and writes them as a .pte.
 *
 * Start a method as `wick_pte pte = {ctx};`. Add values and instructions with the functions below,
 * push the inputs and outputs, fill in the metadata, and call wick_pte_write(). Names and tensor
 * data are borrowed until then; lists of ids are copied. */
#ifndef WICK_FORMATS_PTE_WRITER_H
#define WICK_FORMATS_PTE_WRITER_H

#include "base/map.h"
#include "formats/pte/metadata.h"
#include "runtime/schema.h"

/* A value's place in the method's table. */
typedef int32_t wick_pte_id;
#define WICK_PTE_ABSENT ((wick_pte_id)(-1)) /* None, in a list of optional tensors */

typedef struct wick_pte_value {
  wick_pte_kind kind;
  int64_t bits;      /* of a scalar */
  const void *items; /* a string, or a list as the file holds it */
  size_t count;
  wick_tensor tensor; /* the data is a constant's, a planned tensor's initial value, or NULL */
  bool planned;
  bool is_shared; /* its offset is in the state that methods share, not in the arena */
  uint64_t offset;
  const char *name; /* of a state; may be NULL */
} wick_pte_value;

typedef struct wick_pte_instruction {
  wick_pte_opcode opcode;
  int32_t first;  /* the operator, the delegate, the move's source or the jump's condition */
  int32_t second; /* the move's or the jump's destination */
  const wick_pte_id *args;
  size_t arg_count;
} wick_pte_instruction;

typedef struct wick_pte_operator {
  const char *name, *overload;
} wick_pte_operator;

typedef struct wick_pte_spec {
  const char *key;
  wick_bytes value;
} wick_pte_spec;

typedef struct wick_pte_delegate {
  const char *backend; /* "EthosUBackend", "TOSABackend" */
  wick_bytes blob;     /* one that lies within an earlier delegate's does so in the file too */
  WICK_LIST(wick_pte_spec) specs;
  uint32_t fast_scratch_size; /* Vela's, which its blob omits; the writer adds it to the specs */
} wick_pte_delegate;

typedef struct wick_pte {
  wick_context *ctx;
  WICK_LIST(wick_pte_value) values;
  WICK_LIST(wick_pte_instruction) instructions;
  WICK_LIST(wick_pte_operator) operators;
  WICK_LIST(wick_pte_delegate) delegates;
  WICK_LIST(wick_pte_id) inputs, outputs;
  /* The arena's size is `metadata.arena_size`, raised if need be to hold every planned tensor. Its
   * inputs and outputs parallel those above; left empty, they are input_0, output_0, ... as is. */
  wick_pte_metadata metadata;
  const char *name; /* NULL for "forward" */
  wick_map scalars; /* private */
} wick_pte;

wick_pte_id wick_pte_none(wick_pte *pte);
wick_pte_id wick_pte_int(wick_pte *pte, int64_t value);
wick_pte_id wick_pte_bool(wick_pte *pte, bool value);
wick_pte_id wick_pte_double(wick_pte *pte, double value);
wick_pte_id wick_pte_string(wick_pte *pte, const char *value);
wick_pte_id wick_pte_ints(wick_pte *pte, const int64_t *items, size_t count);
wick_pte_id wick_pte_doubles(wick_pte *pte, const double *items, size_t count);
wick_pte_id wick_pte_tensors(wick_pte *pte, const wick_pte_id *items, size_t count);
/* For an argument of type `Tensor?[]`, even if no item is WICK_PTE_ABSENT. */
wick_pte_id wick_pte_optional_tensors(wick_pte *pte, const wick_pte_id *items, size_t count);

/* Tensors are dense and row-major. Constants with equal bytes are stored once. */
wick_pte_id wick_pte_constant(wick_pte *pte, wick_tensor tensor);
/* At `offset` in the arena, a multiple of the element size. A view is one more at that offset. */
wick_pte_id wick_pte_planned(wick_pte *pte, wick_type type, uint64_t offset);
/* Planned, and set to `initial` at load and at each reset. */
wick_pte_id wick_pte_state(wick_pte *pte, wick_tensor initial, uint64_t offset);

/* `args` is every argument of the operator's schema, then the result again. */
void wick_pte_call_kernel(wick_pte *pte, const char *name, const char *overload,
                          const wick_pte_id *args, size_t count);
/* `args` is the inputs, then the outputs. A delegate reads every input before it writes any output,
 * so they may share memory: new state can go straight to the state's own tensor. */
void wick_pte_call_delegate(wick_pte *pte, wick_pte_delegate delegate, const wick_pte_id *args,
                            size_t count);
/* `to` becomes an alias of `from`, which has the same type. Nothing is copied. A program with a
 * move needs 16 more bytes of arena for each of its values; `aten::copy_` needs none. */
void wick_pte_move(wick_pte *pte, wick_pte_id from, wick_pte_id to);
/* Jumps if a bool, or any element of a bool tensor, is false. Returns the jump's own index. */
size_t wick_pte_jump_if_false(wick_pte *pte, wick_pte_id condition);
/* The next instruction's index is `pte->instructions.count`. */
void wick_pte_set_destination(wick_pte *pte, size_t jump, size_t destination);

/* The file's bytes, aligned so that the runtime can load them in place. */
wick_bytes wick_pte_write(wick_pte *pte);
/* The same for several methods. The first has the `layers` of all. */
wick_bytes wick_pte_write_all(wick_pte *methods, size_t count);

#endif
