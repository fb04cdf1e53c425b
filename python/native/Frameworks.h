//===- Frameworks.h - PyTorch and NumPy -------------------------*- C++ -*-===//
//
// The native side of _frameworks.py. Instances live as long as the process.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PYTHON_FRAMEWORKS_H
#define THUNDERC_PYTHON_FRAMEWORKS_H

#include "Object.h"
#include "thunderc/thunderc.h"

namespace thunderc::python {

/// In place of the ordinal of a GPU.
constexpr int host = -1;

struct Framework {
  explicit Framework(const char *className);

  bool owns(PyObject *object) const {
    return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject *>(
                                          static_cast<PyObject *>(tensorType)));
  }

  Object helper, tensorType;
};

class Torch : public Framework {
public:
  /// Imports torch.
  static const Torch &get();
  /// Null unless the program has imported torch.
  static const Torch *ifImported();

  /// Fills in `tensor`. Returns what has to be kept alive for it, if anything.
  Object describe(PyObject *object, thunderc_tensor &tensor) const;
  /// Raises unless `tensor`, which describes it, has all that the object holds.
  void checkPlain(PyObject *object, const thunderc_tensor &tensor) const;
  /// PyTorch tells OpenMP its number of threads when a thread first needs it.
  void applyThreadCount() const;
  /// THUNDERC_NEGATED and THUNDERC_CONJUGATED
  uint32_t signFlags(PyObject *object, thunderc_dtype dtype) const;
  bool requiresGrad(PyObject *object) const;
  /// Whether it is a device or a dtype.
  bool isKnownByName(PyObject *object) const;
  /// The CUstream that PyTorch would put this thread's work on.
  void *currentStream(int gpu) const;

private:
  Torch();

  static inline const Torch *instance = nullptr;
  Object isNeg, isConj, toDlpack, streamOf, parameterType, forwardAd,
      storageOffset;
  /// The C functions behind two that are asked of every argument.
  PyCFunction nativeIsNeg = nullptr, nativeStorageOffset = nullptr;
  /// From DLPack's C exchange table. PyTorch 2.9 has none.
  int (*exchangeTensor)(void *object, thunderc_tensor *tensor) = nullptr;
};

/// Imports NumPy.
const Framework &numpy();

/// What results are made with when no argument says.
const Framework &defaultFramework();

/// Asks another package's array for its memory, and gives the capsule that
/// keeps `value` valid.
Object importDlpack(PyObject *object, thunderc_value &value);

/// A DLPack capsule that borrows a tensor's memory, as a row of bytes.
Object capsuleOfBytes(const thunderc_tensor &tensor);

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_FRAMEWORKS_H
