// Prints the f32 GFLOP/s that all of OpenMP's threads reach on multiply-adds
// alone.
//
//     cc -O2 -march=native -ffp-contract=fast -fopenmp peak.c

#include <omp.h>
#include <stdio.h>

#ifdef __AVX512F__
enum { lanes = 16 };
#else
enum { lanes = 8 };
#endif
typedef float Vector __attribute__((vector_size(4 * lanes)));

// Enough independent sums to fill two units whose latency is up to six cycles.
enum { sums = 12, steps = 1 << 22, rounds = 15 };

static void multiplyAdd(void) {
  Vector sum[sums], factor = (Vector){0} + 0.5F;
  for (int k = 0; k < sums; ++k)
    sum[k] = factor + (float)k;
  __asm__ volatile("" : "+v"(factor));
  for (int step = 0; step < steps; ++step)
#pragma GCC unroll 12
    for (int k = 0; k < sums; ++k)
      sum[k] = sum[k] * factor + factor;
#pragma GCC unroll 12
  for (int k = 0; k < sums; ++k)
    __asm__ volatile("" : : "v"(sum[k]));
}

int main(void) {
  double least = 1e9;
  for (int round = 0; round < rounds; ++round) {
    double start = omp_get_wtime();
#pragma omp parallel
    multiplyAdd();
    double seconds = omp_get_wtime() - start;
    least = seconds < least ? seconds : least;
  }
  printf("%.1f\n", 2e-9 * lanes * sums * steps * omp_get_max_threads() / least);
}
