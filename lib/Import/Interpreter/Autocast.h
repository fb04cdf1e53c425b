//===- Autocast.h - The casts that an export leaves implied -----*- C++ -*-===//

#ifndef THUNDERC_IMPORT_INTERPRETER_AUTOCAST_H
#define THUNDERC_IMPORT_INTERPRETER_AUTOCAST_H

#include "Values/Object.h"

namespace thunderc::importer {

class Autocast {
public:
  /// Off.
  Autocast() = default;
  /// What a program was exported under. Only its annotations show that.
  explicit Autocast(const syntax::Graph &graph);

  /// Within `torch.autocast(device, dtype, enabled)`.
  Autocast entered(StringRef device, std::optional<DType> dtype,
                   bool enabled) const;
  /// What the operator receives. `statement` may be null.
  Arguments applied(StringRef name, Arguments arguments,
                    const syntax::Statement *statement) const;

private:
  /// The lower precision, if it is on.
  std::optional<DType> lower;
  /// Empty if that is not known.
  std::string device;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_AUTOCAST_H
