// Moves bytes as fast as this machine can, and computes nothing; see
// roofline.py.
//
//     cc -O2 -march=native -fopenmp -shared -fPIC bandwidth.c

#include <immintrin.h>
#include <omp.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __AVX512F__
typedef __m512 Vector;
#define storeStreaming _mm512_stream_ps
#else
typedef __m256 Vector;
#define storeStreaming _mm256_stream_ps
#endif

// A step reads two cache lines from each of several streams, or writes as many
// in a row. From memory, Zen 3 reads one stream at 36 GB/s and four at 49.
enum { streams = 4, vectors = 128 / sizeof(Vector) };
enum { stepBytes = streams * vectors * sizeof(Vector) };

static inline void load(const volatile Vector *at, size_t gap) {
#pragma GCC unroll 16
  for (int k = 0; k < streams * vectors; ++k) {
    Vector loaded = at[k / vectors * gap + k % vectors];
    (void)loaded;
  }
}

static inline void store(Vector *at, bool streaming) {
  // Some processors have a short cut for lines of zeros.
  const Vector ones = (Vector){0} + 1.0F;
  if (streaming)
#pragma GCC unroll 16
    for (int k = 0; k < streams * vectors; ++k)
      storeStreaming((float *)(at + k), ones);
  else
#pragma GCC unroll 16
    for (int k = 0; k < streams * vectors; ++k)
      ((volatile Vector *)at)[k] = ones;
}

// Spreads the stores evenly among the loads.
static void pass(Vector *buffer, size_t loads, size_t stores, bool streaming) {
  Vector *from = buffer, *to = buffer + loads * streams * vectors;
  ptrdiff_t lead = 0;
  for (size_t step = 0; step < loads + stores; ++step)
    if (loads > 0 && lead <= 0) {
      load(from, loads * vectors);
      from += vectors;
      lead += stores;
    } else {
      store(to, streaming);
      to += streams * vectors;
      lead -= loads;
    }
  if (streaming)
    _mm_sfence();
}

// Reads `read` bytes of the buffer and writes `written` others, `passes` times,
// each thread its own part. The buffer is aligned to a cache line.
void move(char *buffer, size_t read, size_t written, bool streaming,
          size_t passes) {
#pragma omp parallel
  {
    size_t threads = omp_get_num_threads();
    size_t loads = read / threads / stepBytes;
    size_t stores = written / threads / stepBytes;
    char *part = buffer + omp_get_thread_num() * (loads + stores) * stepBytes;
    for (size_t done = 0; done < passes; ++done)
      pass((Vector *)part, loads, stores, streaming);
  }
}
