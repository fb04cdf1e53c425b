/*===- thunderc.h - The C interface of a compiled library ---------*- C -*-===*\
|*
|* Every library that thunderc writes exports one function,
|* thunderc_get_library, which returns the table of everything else. With
|* --name it is NAME_get_library, and a shared library has both.
|*
|* Within one THUNDERC_ABI_VERSION nothing here moves or changes its meaning.
|* Enumerations may gain members, and a struct that starts with its `size` may
|* gain fields at its end.
|*
\*===----------------------------------------------------------------------===*/

#ifndef THUNDERC_THUNDERC_H
#define THUNDERC_THUNDERC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define THUNDERC_ABI_VERSION 1

/* A workspace must start at a multiple of this. So aligned, a tensor is never
   copied for its address alone. */
#define THUNDERC_ALIGNMENT 64
/* The same for a workspace on a GPU. */
#define THUNDERC_CUDA_ALIGNMENT 256

/* An instance's state fares as written arguments do. */
typedef int32_t thunderc_status;
enum {
  THUNDERC_OK = 0,
  /* An argument or a result has the wrong count, kind, dtype, sizes or device,
     or is malformed. Nothing was written. */
  THUNDERC_INVALID_ARGUMENT = 1,
  /* The context is malformed, or its workspace will not do. */
  THUNDERC_INVALID_CONTEXT = 2,
  /* The arguments are not those that the trace was recorded for. Nothing was
     written, so the caller can fall back to something else. */
  THUNDERC_GUARD_FAILED = 3,
  /* These three come from the data, as the same errors do in PyTorch. Results
     and written arguments are left with unspecified elements. */
  THUNDERC_INDEX_OUT_OF_RANGE = 4,
  THUNDERC_DIVISION_BY_ZERO = 5,
  THUNDERC_ASSERTION_FAILED = 6,
  /* No argument was written. */
  THUNDERC_OUT_OF_MEMORY = 7,
  /* This machine cannot run the code that the library was compiled to. */
  THUNDERC_UNSUPPORTED_MACHINE = 8,
  /* The GPU's driver or cuBLAS refused some work. Results and written arguments
     are left with unspecified elements. */
  THUNDERC_DEVICE_ERROR = 9,
  /* The weights cannot be read, are damaged, or are not this library's. */
  THUNDERC_INVALID_WEIGHTS = 10,
  /* A fault that showed only once the program had started, such as a result of
     the caller's that does not have the size which came from data. Results and
     written arguments are left with unspecified elements. */
  THUNDERC_INCOMPLETE = 11,
  /* Another call is using the instance. Nothing was written. */
  THUNDERC_BUSY = 12,
  /* A custom operator is not bound, or has failed. Results and written
     arguments are left with unspecified elements. */
  THUNDERC_OPERATOR_FAILED = 13
};

/*--- Tensors ----------------------------------------------------------------*/

/* The three structs below have the layout and the numbering of DLPack's
   DLDevice, DLDataType and DLTensor: memcpy turns one into the other. */

enum {
  THUNDERC_DEVICE_CPU = 1,
  THUNDERC_DEVICE_CUDA = 2,
  /* Page-locked memory, which is as good as the CPU's. */
  THUNDERC_DEVICE_CUDA_HOST = 3
};

typedef struct thunderc_device {
  int32_t type;
  int32_t id;
} thunderc_device;

enum {
  THUNDERC_DTYPE_INT = 0,
  THUNDERC_DTYPE_UINT = 1,
  THUNDERC_DTYPE_FLOAT = 2,
  THUNDERC_DTYPE_BFLOAT = 4,
  THUNDERC_DTYPE_COMPLEX = 5,
  THUNDERC_DTYPE_BOOL = 6,
  THUNDERC_DTYPE_FLOAT8_E4M3FN = 10,
  THUNDERC_DTYPE_FLOAT8_E5M2 = 12
};

typedef struct thunderc_dtype {
  uint8_t code;
  /* Of a whole element: 8 for bool, 64 for complex64. */
  uint8_t bits;
  /* Always 1. */
  uint16_t lanes;
} thunderc_dtype;

typedef struct thunderc_tensor {
  /* May be NULL if there are no elements. */
  void *data;
  thunderc_device device;
  int32_t ndim;
  thunderc_dtype dtype;
  const int64_t *shape;
  /* In elements, of any sign. A caller may give NULL for row-major order; a
     library never does. */
  const int64_t *strides;
  /* From `data` to the first element. */
  uint64_t byte_offset;
} thunderc_tensor;

/*--- Values -----------------------------------------------------------------*/

/* The kinds of value, each with the member of `as` that it uses. */
enum {
  THUNDERC_NONE = 0,
  THUNDERC_TENSOR = 1,  /* tensor */
  THUNDERC_BOOL = 2,    /* integer, 0 or 1 */
  THUNDERC_INT = 3,     /* integer */
  THUNDERC_FLOAT = 4,   /* real */
  THUNDERC_COMPLEX = 5, /* parts */
  THUNDERC_STRING = 6,  /* string */
  THUNDERC_SLICE = 7,   /* collection: start, stop and step */
  THUNDERC_TUPLE = 8,   /* collection; a list will do for it */
  THUNDERC_LIST = 9,    /* collection; a tuple will do for it */
  THUNDERC_DICT = 10,   /* collection, in any order; each `name` is a key */
  /* As an argument: something that no other kind can express, which `string`
     describes for messages. In a signature: an argument that is not looked at,
     so that any value will do. */
  THUNDERC_OTHER = 11,
  /* Only in thunderc_signature.returned: the result with index `integer`. */
  THUNDERC_RESULT = 12
};

/* The flags of a value. */
enum {
  /* The caller's: a call fails rather than write to this tensor. */
  THUNDERC_READ_ONLY = 1 << 0,
  /* PyTorch's flag of that name, which only guards look at. */
  THUNDERC_REQUIRES_GRAD = 1 << 1,
  /* On an int: read `integer` as a uint64_t. */
  THUNDERC_UNSIGNED = 1 << 2,
  /* On a result: it holds memory of the library's, which `release` frees. */
  THUNDERC_OWNED = 1 << 3,
  /* On a result: it lies in the memory of `base`. */
  THUNDERC_VIEW = 1 << 4,
  /* In a signature: the program writes to this argument. */
  THUNDERC_WRITTEN = 1 << 5,
  /* In a signature: this very value is compiled in. */
  THUNDERC_CONSTANT = 1 << 6,
  /* The caller's, on a floating-point or complex tensor: its elements are the
     negations, or the conjugates, of what its memory holds. */
  THUNDERC_NEGATED = 1 << 7,
  THUNDERC_CONJUGATED = 1 << 8,
  /* In a signature: the caller's THUNDERC_REQUIRES_GRAD must be as here. */
  THUNDERC_CHECKS_GRAD = 1 << 9,
  /* In a signature: this collection may hold further items. For such a
     sequence, a dict will do whose keys are its indices. */
  THUNDERC_OPEN = 1 << 10,
  /* In a signature: a further argument, which follows the function's own.
     `name` is the path to it in Python: `fn.__closure__[0].cell_contents`. */
  THUNDERC_CAPTURED = 1 << 11,
  /* In a signature: the dict of keyword arguments, which comes last. */
  THUNDERC_KEYWORDS = 1 << 12,
  /* The caller's, on an item of a dict: its key is the int that `name` spells.
   */
  THUNDERC_INT_KEY = 1 << 13,
  /* On a result: its shape and strides lie in memory of the library's, which
     `release` frees. */
  THUNDERC_OWNS_SHAPE = 1 << 14,
  /* In a signature: the size of this result depends on data, so `plan` cannot
     give it. */
  THUNDERC_SIZED_BY_DATA = 1 << 15,
  /* In a signature: the program counts from the start of this argument's
     storage, so `byte_offset` must be 0. */
  THUNDERC_STARTS_STORAGE = 1 << 16
};

/* An argument or a result. All zeros is None. */
typedef struct thunderc_value {
  int32_t kind;
  uint32_t flags;
  union {
    thunderc_tensor tensor;
    int64_t integer;
    double real;
    double parts[2];
    struct {
      const char *data; /* UTF-8; needs no terminator */
      size_t size;
    } string;
    struct {
      const struct thunderc_value *items;
      size_t count;
    } collection;
  } as;
  /* The key, for an item of a dict. Elsewhere a call ignores it, and a
     signature gives the trace's name for the value, or "". */
  const char *name;
  /* With THUNDERC_VIEW: the argument or earlier result that this is a view of.
     In a signature it points into the signature; after a call, at the very
     value that the caller passed. */
  const struct thunderc_value *base;
  /* For whoever made the value. Nobody else reads or changes it. */
  const void *user;
} thunderc_value;

/*--- Calls ------------------------------------------------------------------*/

/* An open file of external weights. */
typedef struct thunderc_weights thunderc_weights;

/* One copy of a library's state: the buffers that its entries write to. */
typedef struct thunderc_instance thunderc_instance;

/* The start or the end of one run of a kernel. The strings last as long as the
   library. */
typedef struct thunderc_kernel_event {
  size_t size;
  /* As `thunderc --explain` numbers the kernels. */
  int32_t number;
  int32_t has_ended;
  /* Its name, its lines as in "softmax.trace:4-7,9", and the text of the line
     that does most of the work. */
  const char *name, *place, *source;
  /* What this run reads and writes, and its floating-point operations. */
  int64_t bytes, flops;
  /* Once it has ended: the tasks that a CPU's threads could share, or 1. */
  int64_t tasks;
} thunderc_kernel_event;

/* Where random operations get their numbers. Equal generators give equal
   results, for any number of threads. A call advances `offset` atomically, so
   calls may share one. */
typedef struct thunderc_generator {
  uint64_t seed, offset;
} thunderc_generator;

/* One call of a custom operator. Its tensors are contiguous, lie where the
   program runs, and last until it returns. */
typedef struct thunderc_operation {
  size_t size;
  /* As in "mylib::scale". */
  const char *name;
  /* One that is passed by keyword has a `name` other than "". A tensor is
     THUNDERC_WRITTEN or THUNDERC_READ_ONLY. A dtype or a device is a string. */
  const thunderc_value *arguments;
  size_t num_arguments;
  /* Tensors whose elements the operator has to write, or lists of them. One
     that the program does not use may be None, or at the end be left out. */
  const thunderc_value *results;
  size_t num_results;
  /* On a GPU, the CUstream that its work has to go to. */
  void *stream;
  /* That of the thunderc_operator, or NULL. */
  void *user;
  /* For saying why it has failed. */
  char message[256];
} thunderc_operation;

/* It runs on the caller's thread, and returns 0 unless it has failed. */
typedef int32_t thunderc_operator_function(thunderc_operation *operation);

typedef struct thunderc_operator {
  /* NULL stands for any that is not linked. */
  const char *name;
  thunderc_operator_function *function;
  void *user;
} thunderc_operator;

/* The flags of a context. */
enum {
  /* Take the weights on trust, so that opening them does not read them. */
  THUNDERC_SKIP_CHECKSUM = 1 << 0
};

/* Whatever a call needs besides values. Start from all zeros, set `size`, and
   use one context for one call at a time. */
typedef struct thunderc_context {
  /* sizeof(thunderc_context) */
  size_t size;
  /* The CUstream to run on, of the GPU's primary context. NULL is the default
     stream. CPU libraries ignore it. */
  void *stream;
  /* Memory for intermediate values, which the call may overwrite, on the
     device that the program runs on. With NULL the library uses its own, and
     keeps it for later calls. */
  void *workspace;
  size_t workspace_size;
  /* How many threads to use; 0 leaves that to OpenMP's setting. */
  int32_t threads;
  /* Any of the flags above. */
  uint32_t flags;
  /* Why the last call that failed did so. Always terminated. */
  char message[512];
  /* From `open_weights`. With NULL, a library uses the weights that it holds,
     or those in the file that was beside it when it was loaded. */
  thunderc_weights *weights;
  /* Unless NULL, a library that was compiled with -g calls this on the caller's
     thread, before and after each kernel. It first waits for the GPU. */
  void (*observe)(void *observer, const thunderc_kernel_event *event);
  void *observer;
  /* The name of the entry to call, plan or evaluate. NULL is the first. */
  const char *entry;
  /* From `create_instance`. With NULL, the library uses one of its own. */
  thunderc_instance *instance;
  /* With NULL, each call that needs a seed gets one from the system. */
  thunderc_generator *generator;
  /* For a custom operator "ns::op" that is not among these, the library calls
     `thunderc_operator_ns_op`, if the program that loads it has that. */
  const thunderc_operator *operators;
  size_t num_operators;
} thunderc_context;

/* The flags of a signature. */
enum {
  /* The library was built with a prologue. Arguments of the wrong count, kind,
     dtype, sizes or device then give THUNDERC_GUARD_FAILED. */
  THUNDERC_GUARDED = 1 << 0,
  /* The program has a loop, so a call may take long however small its data. */
  THUNDERC_LOOPS = 1 << 1,
  /* It draws random numbers. */
  THUNDERC_RANDOM = 1 << 2
};

/* A size that each call chooses: `s0`, or an expression such as `2*s0 + 1`. */
typedef struct thunderc_size {
  const char *text;
  /* Both are included. */
  int64_t min, max;
} thunderc_size;

/* What an entry takes and gives, as values with no data. A negative entry `n`
   of a shape or of strides stands for `sizes[-1 - n]`, and so does one in the
   `integer` of an int that is not THUNDERC_CONSTANT. */
typedef struct thunderc_signature {
  size_t size;
  const thunderc_value *arguments;
  size_t num_arguments;
  /* A flat list of tensors and numbers. */
  const thunderc_value *results;
  size_t num_results;
  /* What the trace returns: collections, constants and THUNDERC_RESULTs. A
     result may appear twice, or not at all if it is only the base of views. */
  const thunderc_value *returned;
  /* 0 if it depends on the arguments' sizes; `plan` then gives it. */
  size_t workspace_size;
  /* Where the program runs. Which GPU is up to each call's tensors. */
  thunderc_device device;
  /* What it needs of the CPU, by LLVM's names: "avx2 fma". */
  const char *cpu_features;
  uint64_t flags;
  /* The first `num_symbols` are the symbols that the arguments give. */
  const thunderc_size *sizes;
  size_t num_sizes, num_symbols;
  /* What the trace calls each symbol: `s77`, where its text is a Dim's name. */
  const char *const *printed_symbols;
  /* The entry's. */
  const char *name;
} thunderc_signature;

typedef struct thunderc_library {
  size_t size;
  /* The version of thunderc that wrote it. */
  const char *compiler_version;
  /* That of the first entry. */
  const thunderc_signature *signature;

  /* Runs an entry. Any number of threads may call at once, if each has its own
     instance of any state. `context` may be NULL, at the price of the message.

     On entry each result is one of:
     - None. The library fills it in, with THUNDERC_OWNED if it allocated: on a
       GPU if any tensor of the call is, and otherwise on the host.
     - A tensor of the caller's, with any strides, to write the elements to.
     - Whatever an earlier call left there. Its memory is used again, so that
       only the first call allocates.
     Numbers are stored in the value itself. If the call fails, it frees what it
     allocated. */
  thunderc_status (*call)(const thunderc_value *arguments, size_t num_arguments,
                          thunderc_value *results, size_t num_results,
                          thunderc_context *context);

  /* Makes every check of the machine and the arguments that `call` would, but
     needs no data. Then overwrites `results` with what `call` would give for
     such arguments, less the data, and stores the size of the workspace. Pass
     the results to `release` afterwards, as their shapes may be allocated. */
  thunderc_status (*plan)(const thunderc_value *arguments, size_t num_arguments,
                          thunderc_value *results, size_t num_results,
                          size_t *workspace_size, thunderc_context *context);

  /* Frees the results that own memory or a shape, and sets them to None. */
  void (*release)(thunderc_value *results, size_t num_results);

  /* Maps a file of external weights, for any number of calls at once. With a
     NULL `path` that is the file beside the library, as it is now; if the
     library needs none, `*weights` becomes NULL. It verifies their checksum, or
     that of the weights which the library holds. Only the flags and the message
     of `context` are used. */
  thunderc_status (*open_weights)(const char *path, thunderc_weights **weights,
                                  thunderc_context *context);
  /* No call may be using them. Does nothing for NULL. */
  void (*close_weights)(thunderc_weights *weights);

  /* For making up arguments. `sizes` has a place for each of the signature's,
     with the symbols filled in; this computes the others. */
  thunderc_status (*evaluate)(int64_t *sizes, thunderc_context *context);

  /* A call that is captured in a CUDA graph cannot fail for its data. Once the
     graph has run, this gives the status and the message of the first check
     that failed since it was last asked. It waits for nothing, and uses only
     the message of `context`. NULL in a library for the CPU. */
  thunderc_status (*take_verdict)(thunderc_context *context);

  /* The signatures of all entries. */
  const thunderc_signature *const *entries;
  size_t num_entries;
  /* The tensors of an instance, with their names and no data. If there are
     none, the functions below are NULL. */
  const thunderc_value *state;
  size_t num_state;

  /* Makes an instance whose state has its saved values. That takes its memory
     when it is first used, and then stays on the GPU of that use. */
  thunderc_status (*create_instance)(thunderc_instance **instance,
                                     thunderc_context *context);
  /* No call may be using it. Does nothing for NULL. */
  void (*destroy_instance)(thunderc_instance *instance);

  /* These three use the context's instance, as a call does. */

  /* Returns the state to its saved values. */
  thunderc_status (*reset)(thunderc_context *context);
  /* Overwrites the state of `to` with this one, to fork or to roll back. NULL
     is the library's own instance. */
  thunderc_status (*copy_state)(thunderc_instance *to,
                                thunderc_context *context);
  /* Gives one of the tensors, where the program runs. It may be read and
     written between calls, until the instance is destroyed. */
  thunderc_status (*get_state)(const char *name, thunderc_tensor *tensor,
                               thunderc_context *context);
  /* Says that one tensor from `get_state` will not be written again. It may be
     called at any time, or never. But attention has to read all of a cache in
     each call, and not just the filled part, while any tensor is out. */
  void (*release_state)(thunderc_instance *instance);
} thunderc_library;

/* Pass THUNDERC_ABI_VERSION. Returns NULL if the library does not have it. */
const thunderc_library *thunderc_get_library(uint32_t abi_version);

#ifdef __cplusplus
}
#endif

#endif /* THUNDERC_THUNDERC_H */
