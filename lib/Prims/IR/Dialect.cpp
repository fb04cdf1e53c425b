//===- Dialect.cpp - The generated parts of the prims dialect -------------===//

#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/EntryDialect.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Prims/Weights.h"
#include "thunderc/Prims/Words.h"

using namespace thunderc;
using namespace thunderc::prims;

#include "thunderc/Prims/Dialect.cpp.inc"
#include "thunderc/Prims/Interfaces.cpp.inc"
#define GET_OP_CLASSES
#include "thunderc/Prims/Ops.cpp.inc"

void PrimsDialect::initialize() {
  registerTypesAndAttributes();
  getContext()->loadDialect<entry::EntryDialect>();
  addOperations<
#define GET_OP_LIST
#include "thunderc/Prims/Ops.cpp.inc"
      >();
  addOperations<AttentionOp, BindOp, PackOp, WeightOp, WordDotOp>();
  addOperations<IfOp, WhileOp, YieldOp>();
}

Operation *PrimsDialect::materializeConstant(mlir::OpBuilder &builder,
                                             mlir::Attribute value,
                                             mlir::Type type,
                                             mlir::Location location) {
  return FullOp::create(builder, location, type, value);
}
