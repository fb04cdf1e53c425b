//===- Arguments.h - Checking values against the signature ------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CALLING_ARGUMENTS_H
#define THUNDERC_RUNTIME_CALLING_ARGUMENTS_H

#include "Calling/Frame.h"

namespace thunderc::runtime {

/// Checks an argument and all that it holds, and fills in their slots'
/// bindings.
thunderc_status bindArgument(Frame &frame, const thunderc_value &given,
                             const thunderc_value &expected);
/// For an argument, or a result that the caller supplies.
thunderc_status bindTensor(Frame &frame, const thunderc_value &given,
                           size_t slot);
/// Checks a tensor's device. Every library takes tensors on the host, and a
/// CUDA library also tensors that are all on one GPU.
thunderc_status locate(Frame &frame, thunderc_device device, const char *label);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALLING_ARGUMENTS_H
