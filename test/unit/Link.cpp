//===- Link.cpp - Tests of linking, and of the C header -------------------===//

#include "thunderc/Target/Link.h"
#include "TestLibrary.h"

#include "llvm/Object/ELFObjectFile.h"
#include "llvm/TargetParser/Host.h"

#include <dlpack/dlpack.h>
#include <doctest/doctest.h>

using namespace thunderc;
using namespace thunderc::test;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                 \
  static_assert(sizeof(Ours) == sizeof(Theirs) &&                              \
                offsetof(Ours, ours) == offsetof(Theirs, theirs) &&            \
                sizeof(Ours::ours) == sizeof(Theirs::theirs))
SAME_FIELD(thunderc_device, type, DLDevice, device_type);
SAME_FIELD(thunderc_device, id, DLDevice, device_id);
SAME_FIELD(thunderc_dtype, code, DLDataType, code);
SAME_FIELD(thunderc_dtype, bits, DLDataType, bits);
SAME_FIELD(thunderc_dtype, lanes, DLDataType, lanes);
SAME_FIELD(thunderc_tensor, data, DLTensor, data);
SAME_FIELD(thunderc_tensor, device, DLTensor, device);
SAME_FIELD(thunderc_tensor, ndim, DLTensor, ndim);
SAME_FIELD(thunderc_tensor, dtype, DLTensor, dtype);
SAME_FIELD(thunderc_tensor, shape, DLTensor, shape);
SAME_FIELD(thunderc_tensor, strides, DLTensor, strides);
SAME_FIELD(thunderc_tensor, byte_offset, DLTensor, byte_offset);
static_assert(+THUNDERC_DEVICE_CPU == kDLCPU &&
              +THUNDERC_DEVICE_CUDA == kDLCUDA &&
              +THUNDERC_DEVICE_CUDA_HOST == kDLCUDAHost);
static_assert(+THUNDERC_DTYPE_INT == kDLInt &&
              +THUNDERC_DTYPE_UINT == kDLUInt &&
              +THUNDERC_DTYPE_FLOAT == kDLFloat &&
              +THUNDERC_DTYPE_BFLOAT == kDLBfloat &&
              +THUNDERC_DTYPE_COMPLEX == kDLComplex);

// Released callers rely on these.
static_assert(sizeof(thunderc_value) == 80 &&
              offsetof(thunderc_value, name) == 56);
static_assert(offsetof(thunderc_context, message) == 40);
static_assert(offsetof(thunderc_signature, cpu_features) == 64);
static_assert(offsetof(thunderc_library, release) == 40);

static const char *const callsExp = "%x = load float, ptr %s0\n"
                                    "%y = call float @llvm.exp.f32(float %x)\n"
                                    "store float %y, ptr %s1";

static std::string linkProgram(StringRef body) {
  return cantFail(linkLibrary({compileObject(function("program", 2, body),
                                             flatSignature({{}, {}}, 1))}));
}

TEST_CASE("linking gives the same bytes each time") {
  CHECK((linkProgram(callsExp) == linkProgram(callsExp)));
}

TEST_CASE("a library exports one symbol, and imports current versions") {
  std::string bytes = linkProgram(callsExp);
  auto file =
      cantFail(llvm::object::ELF64LEObjectFile::create({bytes, "library"}));
  std::vector<std::string> exported;
  std::map<std::string, std::string> imported;
  for (auto [symbol, version] : zip(file.getDynamicSymbolIterators(),
                                    cantFail(file.readDynsymVersions()))) {
    std::string name = cantFail(symbol.getName()).str();
    if (cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined)
      imported[name] = version.Name;
    else
      exported.push_back(name);
  }
  CHECK(exported == std::vector<std::string>{"thunderc_get_library"});
  CHECK(imported["expf"] == "GLIBC_2.27");
  CHECK(imported["memcpy"] == "GLIBC_2.14");
}

TEST_CASE("a library needs only the system libraries that it calls") {
  CHECK(StringRef(linkProgram(callsExp)).contains("libm.so.6"));
  std::string plain = linkProgram("");
  for (StringRef name : {"libm.so", "libmvec.so", "libgomp.so"})
    CHECK(!StringRef(plain).contains(name));
  CHECK(plain.size() < 48 << 10);
}

TEST_CASE("an undefined symbol is an error at link time") {
  auto library = linkLibrary(
      {compileObject("declare void @absent()\n" +
                         function("program", 0, "call void @absent()"),
                     flatSignature({}, 0))});
  REQUIRE(!library);
  CHECK(StringRef(toString(library.takeError()))
            .contains("undefined symbol: absent"));
}

TEST_CASE("a library has one version of the interface") {
  Library library(function("program", 0, ""), flatSignature({}, 0));

  CHECK(library.loaded->api(THUNDERC_ABI_VERSION + 1) == nullptr);
  CHECK(library.api->size == sizeof(thunderc_library));
  CHECK(library.api->call(nullptr, 0, nullptr, 0, nullptr) == THUNDERC_OK);
}

TEST_CASE("a library names the features that the CPU lacks") {
  // No CPU has both xop and avx512fp16.
  Library library(function("program", 0, "unreachable\nend: ret i32 0"),
                  flatSignature({}, 0),
                  {"sse3", "xop", "avx512fp16", "rdseed"});
  CHECK(std::string(library.api->signature->cpu_features) ==
        "sse3 avx512fp16 xop");
  std::string message = library.failure({}, THUNDERC_UNSUPPORTED_MACHINE);
  CHECK(StringRef(message).starts_with("this CPU lacks "));
  CHECK(StringRef(message).contains("xop") == !__builtin_cpu_supports("xop"));
  CHECK(!StringRef(message).contains("sse3"));
}

TEST_CASE("a library for this CPU runs") {
  std::vector<std::string> features;
  for (const auto &[name, present] : llvm::sys::getHostCPUFeatures())
    if (present)
      features.push_back(name.str());
  CHECK(Library(function("program", 0, ""), flatSignature({}, 0), features)
            .call({}) == THUNDERC_OK);
}
