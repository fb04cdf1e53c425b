//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//

#include "Npy.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>

using namespace thunderc;
using namespace thunderc::run;
using namespace thunderc::runtime;

static constexpr std::string_view magic = "\x93NUMPY";

namespace {
/// The Python dict that describes the data.
class Header {
public:
  explicit Header(std::string_view text) : rest(text) {
    expect("{");
    while (!consume("}")) {
      std::string_view key = parseString();
      expect(":");
      if (key == "descr")
        parseDtype();
      else if (key == "fortran_order")
        parseOrder();
      else if (key == "shape")
        parseShape();
      else
        throw malformed();
      consume(",");
    }
    if (!dtype.bits || !shape)
      throw malformed();
  }

  thunderc_dtype dtype = {};
  bool isBigEndian = false, isFortran = false;
  std::optional<std::vector<int64_t>> shape;

private:
  static std::runtime_error malformed() {
    return std::runtime_error("the header is malformed");
  }

  void skipSpaces() {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
  }

  bool consume(std::string_view token) {
    skipSpaces();
    bool found = rest.starts_with(token);
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!consume(token))
      throw malformed();
  }

  std::string_view parseString() {
    size_t length = consume("'")    ? rest.find('\'')
                    : consume("\"") ? rest.find('"')
                                    : rest.npos;
    if (length == rest.npos)
      throw malformed();
    return std::exchange(rest, rest.substr(length + 1)).substr(0, length);
  }

  void parseDtype() {
    if (consume("["))
      throw std::runtime_error("structured arrays are not supported");
    std::string_view text = parseString();
    for (std::string_view known : {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                   "u4", "u8", "f2", "f4", "f8", "c8", "c16"}) {
      if (text.find_first_of("<>|=") != 0 || text.substr(1) != known)
        continue;
      isBigEndian = text[0] == '>';
      dtype = {
          static_cast<uint8_t>(numpyKinds.find(known[0])),
          static_cast<uint8_t>(8 * std::stoi(std::string(known.substr(1)))), 1};
      return;
    }
    throw std::runtime_error(
        "its dtype is not a bool or a number of at most 64 bits");
  }

  void parseOrder() {
    isFortran = consume("True");
    if (!isFortran)
      expect("False");
  }

  void parseShape() {
    expect("(");
    for (shape.emplace(); !consume(")"); consume(",")) {
      int64_t size = -1;
      const char *end = std::from_chars(rest.begin(), rest.end(), size).ptr;
      if (size < 0 || shape->size() == 64)
        throw malformed();
      rest = {end, rest.end()};
      shape->push_back(size);
    }
  }

  std::string_view rest;
};
} // namespace

static Array read(std::istream &file, int64_t fileBytes) {
  // Nothing is allocated until the file is known to hold that much.
  auto require = [&](int64_t bytes) {
    if (bytes > fileBytes - file.tellg())
      throw std::runtime_error("the file is cut short");
  };
  auto take = [&](int64_t bytes) {
    require(bytes);
    std::string text(bytes, '\0');
    file.read(text.data(), bytes);
    return text;
  };
  if (fileBytes < std::ssize(magic) || take(std::ssize(magic)) != magic)
    throw std::runtime_error("not a .npy file");
  char version = take(2)[0];
  if (version < 1 || version > 3)
    throw std::runtime_error("version " + std::to_string(version) +
                             " of .npy is not supported");
  uint32_t headerBytes = 0;
  take(version == 1 ? 2 : 4).copy(reinterpret_cast<char *>(&headerBytes), 4);
  Header header(take(headerBytes));

  const std::vector<int64_t> &shape = *header.shape;
  std::vector<int64_t> strides(shape.size());
  int64_t elementSize = elementBytes(header.dtype), bytes = elementSize;
  for (size_t step = 0; step < shape.size(); ++step) {
    size_t dim = header.isFortran ? step : shape.size() - 1 - step;
    strides[dim] = bytes / elementSize;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(shape[dim], 1), &bytes))
      throw std::runtime_error("its shape is too large");
  }
  thunderc_tensor layout = {.device = {THUNDERC_DEVICE_CPU, 0},
                            .ndim = static_cast<int32_t>(shape.size()),
                            .dtype = header.dtype,
                            .shape = shape.data(),
                            .strides = strides.data()};
  bytes = spanBytes(layout);
  require(bytes);
  Array array(layout);
  char *data = firstElement(array.tensor());
  if (!file.read(data, bytes))
    throw std::runtime_error("the file cannot be read");

  int64_t part = header.dtype.code == THUNDERC_DTYPE_COMPLEX ? elementSize / 2
                                                             : elementSize;
  for (int64_t offset = 0; header.isBigEndian && offset < bytes; offset += part)
    std::reverse(data + offset, data + offset + part);
  return array;
}

Array run::readNpy(const std::string &path) {
  std::error_code error;
  auto bytes = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error)
    throw std::system_error(error, path);
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw std::system_error(errno, std::generic_category(), path);
  try {
    return read(file, bytes);
  } catch (const std::runtime_error &reason) {
    throw std::runtime_error(path + ": " + reason.what());
  }
}

void run::writeNpy(const std::string &path, const thunderc_tensor &tensor) {
  thunderc_tensor layout = tensor;
  layout.strides = nullptr;
  if (layout.dtype.code == THUNDERC_DTYPE_BFLOAT)
    layout.dtype = {THUNDERC_DTYPE_FLOAT, 32, 1};
  if (isFloat8(layout.dtype))
    layout.dtype.code = THUNDERC_DTYPE_UINT;
  Array array(layout, tensor);

  std::string header = "{'descr': '<";
  header += numpyKinds[layout.dtype.code] +
            std::to_string(elementBytes(layout.dtype));
  header += "', 'fortran_order': False, 'shape': (";
  for (int64_t size : shapeOf(layout))
    header += std::to_string(size) + ",";
  header += ")}";
  // The data starts at a multiple of 64 bytes, after the version and a length.
  header.append(63 - (magic.size() + 4 + header.size()) % 64, ' ') += '\n';

  std::ofstream file(path, std::ios::binary);
  file << magic << '\1' << '\0' << static_cast<char>(header.size() % 256)
       << static_cast<char>(header.size() / 256) << header;
  file.write(firstElement(array.tensor()), spanBytes(array.tensor()));
  if (!file.flush())
    throw std::system_error(errno, std::generic_category(), path);
}
