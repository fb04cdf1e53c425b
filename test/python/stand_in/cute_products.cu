// Products whose fragment layouts, swizzles and matrix descriptors all come from NVIDIA's CuTe.
// Each kernel is one block that sets c[M][N] to a[M][K] times the transpose of b[N][K].

#include <cute/tensor.hpp>
#include <cutlass/arch/barrier.h>

using namespace cute;

extern __shared__ __align__(1024) char pool[];

template <class T, class Rows, class Columns>
__device__ auto rowMajor(T *data, Rows rows, Columns columns) {
  return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), LayoutRight());
}

// By cp.async where 16 bytes along K are contiguous in both.
template <bool IsAsync, class From, class To>
__device__ void stage(From from, To to) {
  using T = typename To::value_type;
  if constexpr (IsAsync) {
    auto tiled = make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, T>(),
                                 Layout<Shape<_16, _8>, Stride<_8, _1>>(), Layout<Shape<_1, Int<16 / sizeof(T)>>>());
    auto mine = tiled.get_slice(threadIdx.x);
    copy(tiled, mine.partition_S(from), mine.partition_D(to));
    cp_async_fence();
  } else {
    for (int i = threadIdx.x; i < size(to); i += blockDim.x)
      to(i) = from(i);
  }
}

template <class Atom, class Load, class LoadB, bool IsKMajor, class T, class Sum>
__device__ void warpProduct(const T *a, const T *b, Sum *c) {
  using K = Int<128 / sizeof(T)>;
  using Order = conditional_t<IsKMajor, LayoutRight, LayoutLeft>;
  auto sA = make_tensor(make_smem_ptr((T *)pool), make_shape(_64(), K()), Order());
  auto sB = make_tensor(make_smem_ptr((T *)pool + size(sA)), make_shape(_64(), K()), Order());
  stage<IsKMajor>(rowMajor(a, _64(), K()), sA);
  stage<IsKMajor>(rowMajor(b, _64(), K()), sB);
  cp_async_wait<0>();
  __syncthreads();

  auto mma = make_tiled_mma(Atom(), Layout<Shape<_2, _2>>());
  auto mine = mma.get_slice(threadIdx.x);
  auto rA = mine.partition_fragment_A(sA);
  auto rB = mine.partition_fragment_B(sB);
  auto gC = mine.partition_C(rowMajor(c, _64(), _64()));
  auto rC = mine.make_fragment_C(gC);
  auto loadA = make_tiled_copy_A(Copy_Atom<Load, T>(), mma);
  auto loadB = make_tiled_copy_B(Copy_Atom<LoadB, T>(), mma);
  copy(loadA, loadA.get_slice(threadIdx.x).partition_S(sA), loadA.get_slice(threadIdx.x).retile_D(rA));
  copy(loadB, loadB.get_slice(threadIdx.x).partition_S(sB), loadB.get_slice(threadIdx.x).retile_D(rB));
  clear(rC);
  gemm(mma, rA, rB, rC);
  copy(rC, gC);
}

template <class Atom, template <class> class Tile, bool IsAsync, bool HoldsA, class T, class Sum>
__device__ void groupProduct(const T *a, const T *b, Sum *c) {
  using K = Int<128 / sizeof(T)>;
  auto layout = tile_to_shape(Tile<T>(), make_shape(_64(), K()));
  auto sA = make_tensor(make_smem_ptr((T *)pool), layout);
  auto sB = make_tensor(make_smem_ptr((T *)pool + size(sA)), layout);
  stage<IsAsync>(rowMajor(a, _64(), K()), as_position_independent_swizzle_tensor(sA));
  stage<IsAsync>(rowMajor(b, _64(), K()), as_position_independent_swizzle_tensor(sB));
  cp_async_wait<0>();
  cutlass::arch::fence_view_async_shared();
  __syncthreads();

  auto mma = make_tiled_mma(Atom());
  auto mine = mma.get_slice(threadIdx.x);
  auto rA = mine.make_fragment_A(mine.partition_A(sA));
  auto rB = mine.make_fragment_B(mine.partition_B(sB));
  if constexpr (HoldsA)
    copy(mine.partition_A(rowMajor(a, _64(), K())), rA);
  auto gC = mine.partition_C(rowMajor(c, _64(), _64()));
  auto rC = mine.make_fragment_C(gC);
  clear(rC);
  warpgroup_fence_operand(rC);
  warpgroup_arrive();
  gemm(mma, rA, rB, rC);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(rC);
  copy(rC, gC);
}

#define KERNEL(name, T, Sum, ...) \
  extern "C" __global__ void name(const T *a, const T *b, Sum *c) { __VA_ARGS__(a, b, c); }

using X1 = SM75_U32x1_LDSM_N;
using X2 = SM75_U32x2_LDSM_N;
using X4 = SM75_U32x4_LDSM_N;
KERNEL(mma_f16, half_t, float, warpProduct<SM80_16x8x16_F32F16F16F32_TN, X4, X2, true>)
KERNEL(mma_k8_f16, half_t, float, warpProduct<SM80_16x8x8_F32F16F16F32_TN, X2, X1, true>)
KERNEL(mma_transposed_bf16, bfloat16_t, float,
       warpProduct<SM80_16x8x16_F32BF16BF16F32_TN, SM75_U16x8_LDSM_T, SM75_U16x4_LDSM_T, false>)
KERNEL(mma_tf32, tfloat32_t, float, warpProduct<SM80_16x8x8_F32TF32TF32F32_TN, X4, X2, true>)
KERNEL(mma_s8, int8_t, int, warpProduct<SM80_16x8x32_S32S8S8S32_TN, X4, X2, true>)
KERNEL(mma_u8, uint8_t, int, warpProduct<SM80_16x8x32_S32U8U8S32_TN, X4, X2, true>)

constexpr auto K = GMMA::Major::K, MN = GMMA::Major::MN;
using BF16 = SM90_64x64x16_F32BF16BF16_SS<K, K>;
using Transposed = SM90_64x64x16_F32F16F16_SS<MN, MN>;
KERNEL(wgmma_bf16, bfloat16_t, float, groupProduct<BF16, GMMA::Layout_K_SW128_Atom, true, false>)
KERNEL(wgmma_swizzle64_bf16, bfloat16_t, float, groupProduct<BF16, GMMA::Layout_K_SW64_Atom, true, false>)
KERNEL(wgmma_swizzle32_bf16, bfloat16_t, float, groupProduct<BF16, GMMA::Layout_K_SW32_Atom, true, false>)
KERNEL(wgmma_unswizzled_bf16, bfloat16_t, float, groupProduct<BF16, GMMA::Layout_K_INTER_Atom, true, false>)
KERNEL(wgmma_tf32, tfloat32_t, float,
       groupProduct<SM90_64x32x8_F32TF32TF32_SS_TN<>, GMMA::Layout_K_SW128_Atom, true, false>)
KERNEL(wgmma_s8, int8_t, int, groupProduct<SM90_64x64x32_S32S8S8_SS_TN, GMMA::Layout_K_SW128_Atom, true, false>)
KERNEL(wgmma_registers_f16, half_t, float,
       groupProduct<SM90_64x64x16_F32F16F16_RS<K, K>, GMMA::Layout_K_SW128_Atom, true, true>)
KERNEL(wgmma_transposed_f16, half_t, float, groupProduct<Transposed, GMMA::Layout_MN_SW128_Atom, false, false>)
KERNEL(wgmma_transposed_swizzle32_f16, half_t, float,
       groupProduct<Transposed, GMMA::Layout_MN_SW32_Atom, false, false>)
KERNEL(wgmma_transposed_unswizzled_f16, half_t, float,
       groupProduct<Transposed, GMMA::Layout_MN_INTER_Atom, false, false>)
