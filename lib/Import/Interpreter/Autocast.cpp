//===- Autocast.cpp - The casts that an export leaves implied -------------===//
//
// An operator's policy says what its floats are cast to. A trace does not say
// where its tensors were, nor what a composite operator called, so the cast is
// left out where the result's annotation has another dtype.
//
//===----------------------------------------------------------------------===//

#include "Interpreter/Autocast.h"

#include "Table/Table.h"

namespace thunderc::importer {
namespace {

enum class Policy : uint8_t {
  Lower,
  Float,
  /// To f32 if one operand is that.
  Widest,
  /// Some steps are cast, and others are not.
  Mixed,
};

/// Eager's lists, and the composite operators that pass their operands on to an
/// operator on those lists. Eager's `cat` and `stack` promote anyway.
constexpr struct {
  Policy policy;
  /// Empty for all.
  StringRef device;
  StringRef operators;
} policies[] = {
    {Policy::Lower, "",
     "addbmm addmm baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc "
     "conv_transpose1d conv_transpose2d conv_transpose3d einsum inner "
     "linalg_matmul linalg_multi_dot linalg_vecdot linear matmul mm prelu "
     "scaled_dot_product_attention tensordot"},
    {Policy::Lower, "cpu", "_addmm_activation _native_multi_head_attention"},
    {Policy::Lower, "cuda",
     "_convolution addmv addr convolution gru_cell lstm_cell mv rnn_relu_cell "
     "rnn_tanh_cell"},
    {Policy::Float, "",
     "binary_cross_entropy_with_logits cdist cosine_embedding_loss "
     "hinge_embedding_loss huber_loss kl_div l1_loss linalg_matrix_sqrth "
     "margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss "
     "nll_loss nll_loss2d nll_loss_nd poisson_nll_loss prod smooth_l1_loss "
     "soft_margin_loss triplet_margin_loss"},
    {Policy::Float, "cpu",
     "_lu_with_info adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d "
     "binary_cross_entropy cholesky_inverse cholesky_solve cross_entropy_loss "
     "ctc_loss fake_quantize_per_tensor_affine fft_fft fft_fft2 fft_fftn "
     "fft_hfft fft_ifft fft_ifft2 fft_ifftn fft_ihfft fft_irfft fft_irfft2 "
     "fft_irfftn fft_rfft fft_rfft2 fft_rfftn fractional_max_pool2d "
     "fractional_max_pool3d geqrf grid_sampler grid_sampler_2d grid_sampler_3d "
     "inverse linalg_cholesky linalg_cholesky_ex linalg_cond linalg_eig "
     "linalg_eigh linalg_eigvals linalg_eigvalsh linalg_householder_product "
     "linalg_inv linalg_inv_ex linalg_lstsq linalg_matrix_rank linalg_qr "
     "linalg_solve linalg_svd linalg_svdvals linalg_tensorinv "
     "linalg_tensorsolve lu_solve max_pool3d max_unpool2d max_unpool3d "
     "multilabel_margin_loss_forward nanquantile orgqr ormqr pad pinverse "
     "polar quantile reflection_pad1d reflection_pad2d replication_pad1d "
     "replication_pad2d replication_pad3d stft svd trace triangular_solve "
     "view_as_complex"},
    {Policy::Float, "cuda",
     "_upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d "
     "_upsample_nearest_exact2d _upsample_nearest_exact3d acos asin cosh "
     "cosine_similarity cumprod cumsum dist erfinv exp expm1 frobenius_norm "
     "group_norm layer_norm linalg_matrix_norm linalg_norm linalg_vector_norm "
     "log log10 log1p log2 log_softmax logsumexp native_layer_norm norm "
     "nuclear_norm pdist pow reciprocal renorm rms_norm rsqrt sinh softmax "
     "softplus square sum tan upsample_bicubic2d upsample_bilinear2d "
     "upsample_linear1d upsample_nearest1d upsample_nearest2d "
     "upsample_nearest3d upsample_trilinear3d"},
    {Policy::Widest, "cpu", "index_copy"},
    {Policy::Widest, "cuda",
     "addcdiv addcmul atan2 cross dot grid_sampler index_put scatter_add vdot"},
    {Policy::Mixed, "", "bilinear gru lstm rnn_relu rnn_tanh"},
    {Policy::Mixed, "cpu", "gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell"},
    {Policy::Mixed, "cuda", "cross_entropy_loss"},
};

/// For the name that a trace has, on a device or, if that is empty, on any.
std::optional<Policy> policyOf(StringRef name, StringRef device) {
  name.consume_front("torch.ops.");
  name = splitOverload(name).first;
  if (!name.consume_front("aten."))
    return std::nullopt;
  for (const auto &row : policies)
    if ((row.device.empty() || device.empty() || row.device == device) &&
        llvm::is_contained(llvm::split(row.operators, ' '), name))
      return row.policy;
  return std::nullopt;
}

bool isEligible(DType dtype) { return dtype == DType::F32 || isHalf(dtype); }

std::optional<DType> annotation(const syntax::Binding &binding) {
  if (binding.type.kind == syntax::Type::Kind::Tensor ||
      binding.type.kind == syntax::Type::Kind::SymbolicTensor)
    return binding.type.dtype;
  return std::nullopt;
}

/// Changes the floats that autocast would, in lists too.
Object mapFloats(const Object &value, function_ref<Tensor(Tensor)> change) {
  if (std::optional<ArrayRef<Object>> items = value.sequence())
    return llvm::map_to_vector(
        *items, [&](const Object &item) { return mapFloats(item, change); });
  const auto *x = value.getIf<Tensor>();
  return x && !x->isNumber() && isEligible(x->dtype()) ? change(*x) : value;
}

void mapFloats(Arguments &arguments, function_ref<Tensor(Tensor)> change) {
  for (Object &argument : arguments.positional)
    argument = mapFloats(argument, change);
  for (auto &[keyword, argument] : arguments.keywords)
    argument = mapFloats(argument, change);
}

/// The lower precision, if nothing but autocast explains a call's result.
std::optional<DType> impliedBy(const syntax::Node &call, DType result,
                               const llvm::StringMap<DType> &dtypes) {
  bool hasFloat = false, namesDType = false;
  std::optional<DType> half;
  // Attention's mask, which comes after three operands, may be f32 anyway.
  for (auto [k, argument] : llvm::enumerate(call.items)) {
    namesDType |= StringRef(argument.name).starts_with("torch.");
    for (const syntax::Node &item :
         argument.items.empty() ? ArrayRef(argument) : ArrayRef(argument.items))
      if (auto found = dtypes.find(item.name); found != dtypes.end()) {
        hasFloat |= found->second == DType::F32 && k < 3;
        if (isHalf(found->second))
          half = found->second;
      }
  }
  if (namesDType)
    return std::nullopt;
  if (hasFloat && isHalf(result) && policyOf(call.name, "") == Policy::Lower)
    return result;
  if (half && !hasFloat && result == DType::F32 &&
      policyOf(call.name, "") == Policy::Float)
    return half;
  return std::nullopt;
}

} // namespace

Autocast::Autocast(const syntax::Graph &graph) {
  llvm::StringMap<DType> dtypes;
  auto note = [&](const syntax::Binding &binding) {
    std::optional<DType> dtype = annotation(binding);
    if (dtype)
      dtypes[binding.name] = *dtype;
    return dtype;
  };
  llvm::for_each(graph.parameters, note);
  for (const syntax::Statement &statement : graph.body) {
    const syntax::Node &call = statement.value;
    for (const syntax::Binding &target : statement.targets)
      if (std::optional<DType> result = note(target); result && !lower)
        lower = impliedBy(call, *result, dtypes);
  }
  // A graph under a region of its own says nothing of what is outside.
  bool hasRegions = llvm::any_of(graph.body, [](const auto &statement) {
    return StringRef(statement.value.name).ends_with("wrap_with_autocast");
  });
  for (const syntax::Graph &nested : graph.nested)
    if (!lower && !hasRegions)
      lower = Autocast(nested).lower;
}

Autocast Autocast::entered(StringRef where, std::optional<DType> dtype,
                           bool enabled) const {
  Autocast inner;
  if (!enabled)
    return device.empty() || device == where ? inner : *this;
  require(where == "cpu" || where == "cuda",
          "autocast for the device '{0}' is not supported", where);
  inner.device = where;
  inner.lower = dtype.value_or(where == "cpu" ? DType::BF16 : DType::F16);
  return inner;
}

Arguments Autocast::applied(StringRef name, Arguments arguments,
                            const syntax::Statement *statement) const {
  if (!lower)
    return arguments;
  std::optional<DType> stated;
  if (statement && statement->targets.size() == 1)
    stated = annotation(statement->targets.front());
  // With no annotation to correct it, a guess has to be the likelier one.
  std::optional<Policy> policy =
      policyOf(name, device.empty() && !stated ? "cpu" : StringRef(device));
  if (!policy)
    return arguments;
  bool hasFloat = false, hasHalf = false;
  mapFloats(arguments, [&](Tensor x) {
    (isHalf(x.dtype()) ? hasHalf : hasFloat) = true;
    return x;
  });
  require(policy != Policy::Mixed || !(hasFloat || hasHalf),
          "under autocast it is not supported; call run_decompositions() on "
          "the exported program to spell out the casts");
  DType dtype =
      policy == Policy::Float || (policy == Policy::Widest && hasFloat)
          ? DType::F32
          : *lower;
  if (stated && isEligible(*stated) && stated != dtype)
    return arguments;
  mapFloats(arguments, [&](Tensor x) {
    return x.dtype() == dtype ? x : layoutLike(x.to(dtype), x);
  });
  return arguments;
}

} // namespace thunderc::importer
