//===- DeviceCode.cpp - A module for each kind of GPU ---------------------===//

#include "Generate/DeviceCode.h"

#include "thunderc/Runtime/Library.h"
#include "thunderc/Target/Gpu.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace thunderc;
using llvm::SmallVector;

static constexpr llvm::StringLiteral archFunction = "thunderc_gpu_arch";
static constexpr unsigned hopper = 90, afterHopper = 100;

/// The kernels are compiled in parts of about so many instructions, all at
/// once. The number of cores has no say, so that the bytes are reproducible.
static constexpr unsigned instructionsPerPart = 2000;

namespace {
/// What the kernels become with one answer from `thunderc_gpu_arch`.
struct Variant {
  PtxTarget target() const {
    return {.arch = std::min(answer, hopper), .isSpecific = answer == hopper};
  }

  unsigned answer;
  /// The architectures that get a cubin of it.
  SmallVector<unsigned> archs;
};

/// One part of one variant.
struct Piece {
  /// PTX, or LLVM IR if that is where to stop.
  std::string text;
  std::vector<std::string> cubins;
  std::string error;
};
} // namespace

/// Whether the code may tell two answers apart.
static bool distinguishes(const llvm::Module &module, unsigned a, unsigned b) {
  const llvm::Function *query = module.getFunction(archFunction);
  if (!query || a == b)
    return false;
  for (const llvm::User *call : query->users())
    for (const llvm::User *user : call->users()) {
      const auto *test = llvm::dyn_cast<llvm::ICmpInst>(user);
      const auto *bound =
          test ? llvm::dyn_cast<llvm::ConstantInt>(test->getOperand(1))
               : nullptr;
      auto outcome = [&](unsigned answer) {
        return llvm::ICmpInst::compare(llvm::APInt(32, answer),
                                       bound->getValue(), test->getPredicate());
      };
      if (!bound || outcome(a) != outcome(b))
        return true;
    }
  return false;
}

/// Each architecture gets the most portable variant that is as good as its own.
/// The best variant comes first.
static SmallVector<Variant> chooseVariants(const llvm::Module &module,
                                           llvm::ArrayRef<unsigned> archs) {
  unsigned portable = *llvm::min_element(archs) < 80 ? 75 : 80;
  SmallVector<Variant> variants{
      {.answer = hopper}, {.answer = afterHopper}, {.answer = portable}};
  for (unsigned arch : archs) {
    unsigned own = arch < hopper    ? portable
                   : arch == hopper ? hopper
                                    : afterHopper;
    llvm::find_if(llvm::reverse(variants), [&](const Variant &variant) {
      return !distinguishes(module, variant.answer, own);
    })->archs.push_back(arch);
  }
  llvm::erase_if(variants, [&](const Variant &variant) {
    return variant.archs.empty() && variant.answer != portable;
  });
  return variants;
}

/// Lists the kernels, and returns each part as bitcode, which a thread can read
/// into a context of its own.
static std::vector<std::string>
partition(const llvm::Module &module,
          std::vector<DeviceCode::Kernel> &kernels) {
  llvm::DenseMap<const llvm::GlobalValue *, unsigned> partOf;
  unsigned count = 0, size = instructionsPerPart;
  for (const llvm::Function &function : module) {
    if (!function.hasKernelCallingConv())
      continue;
    if (size >= instructionsPerPart) {
      ++count;
      size = 0;
    }
    size += function.getInstructionCount();
    partOf[&function] = count - 1;
    kernels.push_back({.name = function.getName().str(),
                       .part = count - 1,
                       .waits = function.hasFnAttribute("thunderc-waits")});
  }

  std::vector<std::string> parts(count);
  for (unsigned part = 0; part < count; ++part) {
    llvm::ValueToValueMapTy map;
    llvm::raw_string_ostream os(parts[part]);
    llvm::WriteBitcodeToFile(
        *llvm::CloneModule(module, map,
                           [&](const llvm::GlobalValue *value) {
                             return partOf.lookup_or(value, part) == part;
                           }),
        os);
  }
  return parts;
}

static void specialize(llvm::Module &module, unsigned answer) {
  // Before Hopper, a multiprocessor has shared memory for only one large tile,
  // so there is no use in saving registers for a second.
  for (llvm::Function &function : module)
    if (answer < hopper && function.hasFnAttribute("nvvm.minctasm"))
      function.addFnAttr("nvvm.minctasm", "1");
  llvm::Function *query = module.getFunction(archFunction);
  if (!query)
    return;
  for (llvm::User *call : llvm::make_early_inc_range(query->users())) {
    call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), answer));
    llvm::cast<llvm::Instruction>(call)->eraseFromParent();
  }
}

static llvm::Error compilePiece(const CudaToolkit &toolkit,
                                llvm::StringRef bitcode, const Variant &variant,
                                Level goal, Piece &piece) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      llvm::cantFail(llvm::parseBitcodeFile({bitcode, "device"}, context));
  specialize(*module, variant.answer);
  if (llvm::Error error = toolkit.optimize(*module, variant.target()))
    return error;
  piece.text = goal == Level::Llvm
                   ? llvm::to_string(*module)
                   : CudaToolkit::toPtx(*module, variant.target());
  if (goal != Level::Library)
    return llvm::Error::success();
  return toolkit
      .assemble(piece.text, variant.archs, variant.target().isSpecific)
      .moveInto(piece.cubins);
}

/// Cubins come before any PTX, and the newer before the older.
static std::vector<DeviceCode::Image>
collectImages(llvm::ArrayRef<Variant> variants,
              llvm::MutableArrayRef<std::vector<Piece>> pieces) {
  std::vector<DeviceCode::Image> images, texts;
  for (auto [variant, parts] : llvm::zip_equal(variants, pieces)) {
    PtxTarget target = variant.target();
    DeviceCode::Image ptx{.oldest = target.arch,
                          .hasWaits = variant.answer >= hopper};
    if (target.isSpecific)
      ptx.newest = target.arch;
    for (auto [index, arch] : llvm::enumerate(variant.archs)) {
      // A cubin also runs on the later minor versions of its architecture.
      DeviceCode::Image cubin{.oldest = arch,
                              .newest =
                                  std::min(ptx.newest, arch / 10 * 10 + 9),
                              .hasWaits = ptx.hasWaits};
      for (Piece &part : parts)
        cubin.parts.push_back(std::move(part.cubins[index]));
      if (!cubin.parts.front().empty())
        images.push_back(std::move(cubin));
    }
    for (Piece &part : parts)
      ptx.parts.push_back(std::move(part.text));
    texts.push_back(std::move(ptx));
  }
  llvm::sort(images,
             [](const auto &a, const auto &b) { return a.oldest > b.oldest; });
  llvm::move(texts, std::back_inserter(images));
  return images;
}

llvm::Error thunderc::compileDeviceCode(const llvm::Module &module,
                                        const Options &options,
                                        DeviceCode &code,
                                        std::string &listing) {
  llvm::Expected<CudaToolkit> toolkit =
      CudaToolkit::find(options.gpu->toolkitPath);
  if (!toolkit)
    return toolkit.takeError();
  for (const llvm::Function &function : module)
    if (function.arg_size() > runtime::maxKernelParameters)
      return llvm::createStringError(
          "%s needs %zu tensors and sizes, but a GPU's kernel takes at most "
          "%zu; join them in several steps",
          function.getName().str().c_str(), function.arg_size(),
          runtime::maxKernelParameters);
  std::vector<std::string> parts = partition(module, code.kernels);
  if (parts.empty())
    return llvm::Error::success();

  SmallVector<Variant> variants = chooseVariants(module, options.gpu->archs);
  std::vector pieces(variants.size(), std::vector<Piece>(parts.size()));
  llvm::DefaultThreadPool threads;
  for (size_t v = 0; v < variants.size(); ++v)
    for (size_t part = 0; part < parts.size(); ++part)
      threads.async([&, v, part] {
        Piece &piece = pieces[v][part];
        piece.error = toString(compilePiece(*toolkit, parts[part], variants[v],
                                            options.emit, piece));
      });
  threads.wait();

  for (const std::vector<Piece> &ofVariant : pieces)
    for (const Piece &piece : ofVariant) {
      if (!piece.error.empty())
        return llvm::createStringError(piece.error);
      if (options.emit == Level::Llvm || options.emit == Level::Ptx)
        listing += piece.text;
    }
  if (options.emit == Level::Library)
    code.images = collectImages(variants, pieces);
  return llvm::Error::success();
}
