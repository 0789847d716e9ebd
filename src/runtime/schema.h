/* The layout of a .pte file: field numbers in ExecuTorch's program schema, and what surrounds the
 * FlatBuffer. The loader and the writer share it. */
#ifndef WICK_RUNTIME_SCHEMA_H
#define WICK_RUNTIME_SCHEMA_H

#include <stdint.h>

#define WICK_PTE_IDENTIFIER "ET12"
#define WICK_PTE_HEADER_PLACE 8
#define WICK_PTE_HEADER_MAGIC "eh00"
#define WICK_PTE_TRAILER_MAGIC "wicksum1"

/* Follows the identifier, in a file that has segments. Older files lack the last field. */
typedef struct wick_pte_header {
  char magic[4];
  uint32_t size;
  uint64_t flatbuffer_size, segments_start, segments_size;
} wick_pte_header;

/* Wick's own: ends the segment data, outside any segment. */
typedef struct wick_pte_trailer {
  char magic[8];
  uint32_t checksum; /* wick_rt_checksum() of all that comes before the trailer */
} wick_pte_trailer;

typedef enum wick_pte_kind {
  WICK_PTE_NONE = 1,
  WICK_PTE_INT,
  WICK_PTE_BOOL,
  WICK_PTE_DOUBLE,
  WICK_PTE_TENSOR,
  WICK_PTE_STRING,
  WICK_PTE_INTS, /* of ids, as are the lists of tensors */
  WICK_PTE_DOUBLES,
  WICK_PTE_BOOLS,
  WICK_PTE_TENSORS,
  WICK_PTE_OPTIONAL_TENSORS
} wick_pte_kind;

typedef enum wick_pte_opcode {
  WICK_PTE_KERNEL = 1,
  WICK_PTE_DELEGATE,
  WICK_PTE_MOVE,
  WICK_PTE_JUMP_IF_FALSE,
  WICK_PTE_FREE
} wick_pte_opcode;

enum {
  PTE_PROGRAM_VERSION,
  PTE_PROGRAM_METHODS,
  PTE_PROGRAM_INLINE_CONSTANTS,
  PTE_PROGRAM_INLINE_BLOBS,
  PTE_PROGRAM_SEGMENTS,
  PTE_PROGRAM_CONSTANTS,
  PTE_PROGRAM_INITIAL_DATA,
  PTE_PROGRAM_NAMED_DATA
};
enum { PTE_SEGMENT_OFFSET, PTE_SEGMENT_SIZE };
enum { PTE_POOL_SEGMENT, PTE_POOL_OFFSETS }; /* constants, or initial data */
enum { PTE_NAMED_KEY, PTE_NAMED_SEGMENT };

enum {
  PTE_METHOD_NAME,
  PTE_METHOD_CONTAINERS,
  PTE_METHOD_VALUES,
  PTE_METHOD_INPUTS,
  PTE_METHOD_OUTPUTS,
  PTE_METHOD_CHAINS,
  PTE_METHOD_OPERATORS,
  PTE_METHOD_DELEGATES,
  PTE_METHOD_BUFFER_SIZES
};
enum { PTE_CONTAINERS_INPUTS, PTE_CONTAINERS_OUTPUTS };
enum { PTE_CHAIN_INPUTS, PTE_CHAIN_OUTPUTS, PTE_CHAIN_INSTRUCTIONS };
enum { PTE_OPERATOR_NAME, PTE_OPERATOR_OVERLOAD };
enum { PTE_DELEGATE_BACKEND, PTE_DELEGATE_BLOB, PTE_DELEGATE_SPECS };
enum { PTE_BLOB_IN_SEGMENT, PTE_BLOB_INDEX };
enum { PTE_SPEC_KEY, PTE_SPEC_VALUE };

/* A value or an instruction is a union. All but a tensor keep their content in one or
 * two fields. */
enum { PTE_UNION_TAG, PTE_UNION_BODY };
enum { PTE_FIRST, PTE_SECOND };

enum {
  PTE_TENSOR_DTYPE,
  PTE_TENSOR_STORAGE_OFFSET,
  PTE_TENSOR_SIZES,
  PTE_TENSOR_DIM_ORDER,
  PTE_TENSOR_REQUIRES_GRAD,
  PTE_TENSOR_DATA_INDEX,
  PTE_TENSOR_PLACE,
  PTE_TENSOR_LAYOUT,
  PTE_TENSOR_DYNAMISM,
  PTE_TENSOR_EXTRA
};
enum { PTE_STATIC, PTE_BOUNDED, PTE_UNBOUNDED };
/* ExecuTorch plans the buffers that methods share under the second. */
enum { PTE_ARENA_BUFFER = 1, PTE_SHARED_BUFFER };
enum { PTE_PLACE_BUFFER, PTE_PLACE_OFFSET, PTE_PLACE_OFFSET_HIGH };
enum { PTE_EXTRA_POOL, PTE_EXTRA_NAME, PTE_EXTRA_EXTERNAL, PTE_EXTRA_DEVICE };

#endif
