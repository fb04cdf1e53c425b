//===- Arrays.cpp - A .npy file is read, or refused by name ---------------===//

#include "Targets.h"

#include "thunderc-run/Npy.h"
#include "thunderc/Runtime/Strided.h"

#include <algorithm>

using namespace thunderc;

bool fuzz::readArray(llvm::StringRef input) {
  std::string path = fileWith(input);
  std::optional<run::Array> array;
  try {
    array = run::readNpy(path);
  } catch (const std::runtime_error &error) {
    expect(llvm::StringRef(error.what()).starts_with(path),
           "a refusal names the file");
    return true;
  }
  run::writeNpy(path, array->tensor());
  run::Array again = run::readNpy(path);
  const thunderc_tensor &a = array->tensor(), &b = again.tensor();
  expect(a.dtype == b.dtype &&
             std::ranges::equal(runtime::shapeOf(a), runtime::shapeOf(b)) &&
             (runtime::spanBytes(a) == 0 || runtime::haveSameBits(a, b)),
         "an array survives being written");
  return true;
}
