//===- TestLibrary.cpp - Libraries made from hand-written LLVM IR ---------===//

#include "TestLibrary.h"
#include "thunderc/Runtime/Values.h"
#include "thunderc/Target/Link.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <doctest/doctest.h>

using namespace thunderc;
using namespace thunderc::test;

static constexpr StringRef prelude = R"(
declare void @thunderc_rt_parallel(ptr, ptr, ptr, i64)
declare i32 @thunderc_rt_fail(ptr, i32, ptr, i64)
declare void @thunderc_rt_argsort64(ptr, ptr, i64, i64, i64, i64)
declare void @thunderc_rt_sync(ptr, i64)
define internal void @add(ptr %to, ptr %a, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %pa = getelementptr float, ptr %a, i64 %i
  %pb = getelementptr float, ptr %b, i64 %i
  %pto = getelementptr float, ptr %to, i64 %i
  %x = load float, ptr %pa
  %y = load float, ptr %pb
  %sum = fadd float %x, %y
  store float %sum, ptr %pto
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
)";

std::string test::function(StringRef name, unsigned slots, StringRef body) {
  std::string text = "define i32 @" + name.str() +
                     "(ptr %slots, ptr %workspace, ptr %call) {\n";
  for (unsigned slot = 0; slot < slots; ++slot)
    text += llvm::formatv("%p{0} = getelementptr ptr, ptr %slots, i64 {0}\n"
                          "%s{0} = load ptr, ptr %p{0}\n",
                          slot);
  return text + body.str() + (body.contains("ret i32") ? "" : "\nret i32 0") +
         "\n}\n";
}

std::string test::compileObject(StringRef ir, const Program &program,
                                ArrayRef<std::string> cpuFeatures,
                                const DeviceCode *device) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::LLVMContext context;
  llvm::SMDiagnostic diagnostic;
  auto module =
      llvm::parseAssemblyString((prelude + ir).str(), diagnostic, context);
  REQUIRE_MESSAGE(module.get(), diagnostic.getMessage().str());

  llvm::Triple triple("x86_64-pc-linux-gnu");
  std::string error;
  std::unique_ptr<llvm::TargetMachine> machine(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, "x86-64", "", {}, llvm::Reloc::PIC_));
  module->setDataLayout(machine->createDataLayout());
  addDescriptor(*module, {.entries = {{.signature = program,
                                       .code = program.code,
                                       .aliasedFunction = "program_aliased"}},
                          .cpuFeatures = cpuFeatures,
                          .device = device});

  SmallVector<char> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr,
                               llvm::CodeGenFileType::ObjectFile);
  passes.run(*module);
  return stream.str().str();
}

Program test::flatSignature(std::vector<Slot> slots, unsigned numArguments) {
  Signature signature = {.arguments = {.kind = Tree::Kind::Tuple},
                         .results = {.kind = Tree::Kind::Tuple},
                         .slots = std::move(slots),
                         .numArgumentSlots = numArguments};
  for (unsigned slot = 0; slot < signature.slots.size(); ++slot)
    (slot < numArguments ? signature.arguments : signature.results)
        .items.push_back(
            {.kind = Tree::Kind::Tensor,
             .name = std::string(1, static_cast<char>('a' + slot % 26)),
             .slot = slot});
  return {signature, {}};
}

test::Tensor::operator thunderc_value() const {
  return {.kind = THUNDERC_TENSOR,
          .as = {.tensor = {.data = data,
                            .device = {THUNDERC_DEVICE_CPU, 0},
                            .ndim = static_cast<int32_t>(shape.size()),
                            .dtype = {THUNDERC_DTYPE_FLOAT, 32, 1},
                            .shape = shape.data(),
                            .strides =
                                strides.empty() ? nullptr : strides.data()}}};
}

std::vector<float> test::elementsOf(const thunderc_value &value) {
  REQUIRE(value.kind == THUNDERC_TENSOR);
  const thunderc_tensor &tensor = value.as.tensor;
  std::vector<int64_t> offsets = {0};
  for (int dim = 0; dim < tensor.ndim; ++dim)
    for (int64_t offset : std::exchange(offsets, {}))
      for (int64_t index = 0; index < tensor.shape[dim]; ++index)
        offsets.push_back(offset + index * runtime::strideOf(tensor, dim));
  std::vector<float> elements(offsets.size());
  for (auto [element, offset] : llvm::zip(elements, offsets))
    memcpy(&element, runtime::firstElement(tensor) + offset * 4, 4);
  return elements;
}

Library::Library(StringRef ir, const Program &program,
                 ArrayRef<std::string> cpuFeatures, const DeviceCode *device) {
  auto bytes = linkLibrary({compileObject(ir, program, cpuFeatures, device)},
                           {.isCuda = device != nullptr});
  if (!bytes)
    FAIL(toString(bytes.takeError()));
  int file = -1;
  llvm::SmallString<128> path;
  REQUIRE(!llvm::sys::fs::createTemporaryFile("thunderc", "so", file, path));
  llvm::raw_fd_ostream(file, /*shouldClose=*/true) << *bytes;
  api = &loaded.emplace(path.c_str()).api();
  CHECK(!llvm::sys::fs::remove(path));
  results.resize(api->signature->num_results);
}

Library::~Library() { api->release(results.data(), results.size()); }

thunderc_status Library::call(ArrayRef<thunderc_value> arguments) {
  return api->call(arguments.data(), arguments.size(), results.data(),
                   results.size(), &context);
}

std::string Library::failure(ArrayRef<thunderc_value> arguments,
                             thunderc_status status) {
  CHECK(call(arguments) == status);
  return context.message;
}
