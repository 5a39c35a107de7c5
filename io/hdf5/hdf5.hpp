// A minimal RAII wrapper of the HDF5 C API that reports errors as exceptions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace gnnengine::hdf5 {

enum class Scalar : uint8_t { u8, i32, f32, f64 };

template <class T>
constexpr Scalar get_scalar_type() {
  if constexpr (std::is_same_v<T, uint8_t>) return Scalar::u8;
  if constexpr (std::is_same_v<T, int>) return Scalar::i32;
  if constexpr (std::is_same_v<T, float>) return Scalar::f32;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double));
  return Scalar::f64;
}

/// `cols` is zero for a one-dimensional array.
struct Shape {
  size_t rows = 0;
  size_t cols = 0;

  size_t size() const { return rows * (cols > 0 ? cols : 1); }
};

/// A handle to an open file, group or array (HDF5 dataset). Error messages include the object's path; callers add the
/// file name.
class Object {
 public:
  static Object open(const std::filesystem::path& file);
  static Object open_for_update(const std::filesystem::path& file);
  static Object create(const std::filesystem::path& file);

  Object(Object&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Object& operator=(Object&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Object();

  /// Flushes the library's buffers, so that errors such as a full disk are reported.
  void flush() const;

  bool has(const std::string& name) const;
  Object operator[](const std::string& name) const;
  /// Returns the names of the group's links, sorted.
  std::vector<std::string> list_children() const;
  Object add_group(const std::string& name) const;
  /// Creates a hard link `name` to `target`.
  void add_link(const std::string& name, const Object& target) const;
  void remove(const std::string& name) const;
  /// Returns whether both handles refer to the same HDF5 object.
  bool is_same_object(const Object& other) const;

  Shape shape() const;
  template <class T>
  std::vector<T> read() const {
    std::vector<T> values(shape().size());
    read_into(values.data(), get_scalar_type<T>());
    return values;
  }
  /// Writes an array with Fletcher-32 checksums.
  template <class T>
  Object add_array(const std::string& name, const std::vector<T>& values, size_t cols = 0) const {
    return write_array(name, values.data(), get_scalar_type<T>(), {values.size() / (cols > 0 ? cols : 1), cols});
  }

  bool has_attribute(const std::string& name) const;
  std::vector<std::string> list_attributes() const;
  std::string read_string(const std::string& attribute) const;
  std::vector<double> read_numbers(const std::string& attribute) const;
  double read_number(const std::string& attribute) const;
  int read_integer(const std::string& attribute, int min_value, int max_value) const;
  /// Each overload replaces an existing attribute of the same name.
  void set_attribute(const std::string& attribute, std::string_view text) const;
  void set_attribute(const std::string& attribute, std::span<const double> numbers) const;
  void set_attribute(const std::string& attribute, double number) const;
  void set_attribute(const std::string& attribute, int number) const;

  std::string path() const;

 private:
  explicit Object(int64_t id) : id_(id) {}

  static Object create_write_access();
  /// Returns `result`, or throws if it is negative (an HDF5 error).
  int64_t check_result(int64_t result, const char* action, std::string_view name = {}) const;
  Object adopt_handle(int64_t result, const char* action, std::string_view name = {}) const {
    return Object(check_result(result, action, name));
  }
  void read_into(void* values, Scalar type) const;
  Object write_array(const std::string& name, const void* values, Scalar type, Shape shape) const;
  void write_attribute(const std::string& name, int64_t type, int64_t space, const void* value) const;

  int64_t id_;
};

struct FormatHeader {
  std::string kind;
  int version;
};

/// Returns nullopt unless `file` is an HDF5 file with the attributes of write_format_header.
std::optional<FormatHeader> read_format_header(const std::filesystem::path& file);
/// Writes `kind` and `version` to the attributes `format` and `format_version`.
void write_format_header(const Object& file, std::string_view kind, int version);
/// Opens `file`. Throws unless its format is `kind` and its version is at most `max_version`.
Object open_with_format_check(const std::filesystem::path& file, std::string_view kind, int max_version);

}  // namespace gnnengine::hdf5
