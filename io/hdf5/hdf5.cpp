#include "io/hdf5/hdf5.hpp"

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/base/error.hpp"
#include "io/util/files.hpp"

namespace gnnengine::hdf5 {
namespace {

constexpr size_t kMaxElementCount = size_t{1} << 31;
constexpr hsize_t kChunkElementCount = 1 << 18;

/// Disables HDF5's automatic printing of the error stack, and restores the host program's handler on destruction.
class ScopedErrorSuppression {
 public:
  ScopedErrorSuppression() {
    H5Eget_auto2(H5E_DEFAULT, &handler_, &argument_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  ScopedErrorSuppression(const ScopedErrorSuppression&) = delete;
  ScopedErrorSuppression& operator=(const ScopedErrorSuppression&) = delete;
  ~ScopedErrorSuppression() { H5Eset_auto2(H5E_DEFAULT, handler_, argument_); }

 private:
  H5E_auto2_t handler_ = nullptr;
  void* argument_ = nullptr;
};

/// Returns the innermost message of the HDF5 error stack, or only the operating system's message if it contains one.
std::string get_last_error_message() {
  std::string cause;
  const auto store_innermost_message = [](unsigned depth, const H5E_error2_t* entry, void* text) {
    if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(text) = entry->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, store_innermost_message, &cause);
  constexpr std::string_view kSystemMessage = "error message = '";
  const size_t found = cause.find(kSystemMessage);
  if (found == std::string::npos) return cause;
  const size_t start = found + kSystemMessage.size();
  return cause.substr(start, cause.find('\'', start) - start);
}

/// flock fails on NFS without lockd and on some Lustre systems. The engine needs no locks: it writes each file under a
/// temporary name and then renames it.
hid_t create_lock_free_access() {
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_file_locking(access, false, true);
  return access;
}

hid_t get_native_type(Scalar type) {
  return std::array{H5T_NATIVE_UINT8, H5T_NATIVE_INT32, H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE}[static_cast<int>(type)];
}

template <class Info>
herr_t collect_name(hid_t /*owner*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

}  // namespace

int64_t Object::check_result(int64_t result, const char* action, std::string_view name) const {
  if (result >= 0) return result;
  const std::string cause = get_last_error_message();
  throw Error("cannot {} {} ({})", action, (std::filesystem::path(path()) / name).string(), cause);
}

Object Object::open(const std::filesystem::path& file) {
  require_file(file);
  const ScopedErrorSuppression suppression;
  require(H5Fis_hdf5(file.c_str()) > 0, "not an HDF5 file");
  const Object access(create_lock_free_access());
  const hid_t id = H5Fopen(file.c_str(), H5F_ACC_RDONLY, access.id_);
  if (id < 0) throw Error("cannot be opened ({})", get_last_error_message());
  return Object(id);
}

Object Object::create_write_access() {
  Object access(create_lock_free_access());
  // From the 1.10 format on, all file metadata has checksums.
  H5Pset_libver_bounds(access.id_, H5F_LIBVER_V110, H5F_LIBVER_V110);
  return access;
}

Object Object::open_for_update(const std::filesystem::path& file) {
  const ScopedErrorSuppression suppression;
  const Object access = create_write_access();
  const hid_t id = H5Fopen(file.c_str(), H5F_ACC_RDWR, access.id_);
  if (id < 0) throw Error("cannot be opened ({})", get_last_error_message());
  return Object(id);
}

Object Object::create(const std::filesystem::path& file) {
  const ScopedErrorSuppression suppression;
  const Object access = create_write_access();
  const hid_t id = H5Fcreate(file.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id_);
  if (id < 0) throw Error("cannot be created ({})", get_last_error_message());
  return Object(id);
}

Object::~Object() {
  if (id_ < 0) return;
  const ScopedErrorSuppression suppression;
  H5Idec_ref(id_);
}

void Object::flush() const {
  const ScopedErrorSuppression suppression;
  check_result(H5Fflush(id_, H5F_SCOPE_LOCAL), "write");
}

std::string Object::path() const {
  std::array<char, 512> name{};
  H5Iget_name(id_, name.data(), name.size());
  return name.data();
}

bool Object::has(const std::string& name) const {
  const ScopedErrorSuppression suppression;
  return check_result(H5Lexists(id_, name.c_str(), H5P_DEFAULT), "look up", name) > 0;
}

Object Object::operator[](const std::string& name) const {
  const ScopedErrorSuppression suppression;
  return adopt_handle(H5Oopen(id_, name.c_str(), H5P_DEFAULT), "open", name);
}

// The names are sorted here, because HDF5's sorted iteration frees invalid pointers on a corrupt group.
std::vector<std::string> Object::list_children() const {
  const ScopedErrorSuppression suppression;
  std::vector<std::string> names;
  check_result(H5Literate(id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5L_info_t>, &names), "list");
  std::ranges::sort(names);
  return names;
}

Object Object::add_group(const std::string& name) const {
  const ScopedErrorSuppression suppression;
  return adopt_handle(H5Gcreate2(id_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), "write", name);
}

void Object::add_link(const std::string& name, const Object& target) const {
  const ScopedErrorSuppression suppression;
  check_result(H5Olink(target.id_, id_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT), "write", name);
}

void Object::remove(const std::string& name) const {
  const ScopedErrorSuppression suppression;
  check_result(H5Ldelete(id_, name.c_str(), H5P_DEFAULT), "write", name);
}

bool Object::is_same_object(const Object& other) const {
  const ScopedErrorSuppression suppression;
  const auto get_object_id = [](const Object& object) {
    H5G_stat_t status{};
    object.check_result(H5Gget_objinfo(object.id_, ".", true, &status), "read");
    return std::to_array(status.objno);
  };
  return get_object_id(*this) == get_object_id(other);
}

Shape Object::shape() const {
  const ScopedErrorSuppression suppression;
  const Object space = adopt_handle(H5Dget_space(id_), "read");
  const int rank = H5Sget_simple_extent_ndims(space.id_);
  require(rank == 1 || rank == 2, "{} has {} dimensions, expected 1 or 2", path(), rank);
  std::array<hsize_t, 2> sizes{};
  H5Sget_simple_extent_dims(space.id_, sizes.data(), nullptr);
  const Shape shape{rank == 2 && sizes[1] == 0 ? 0 : sizes[0], sizes[1]};
  require(std::max({shape.rows, shape.cols, shape.size()}) < kMaxElementCount, "{} has more than {} entries", path(),
          kMaxElementCount);
  return shape;
}

void Object::read_into(void* values, Scalar type) const {
  if (values == nullptr) return;
  const ScopedErrorSuppression suppression;
  check_result(H5Dread(id_, get_native_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values), "read");
}

Object Object::write_array(const std::string& name, const void* values, Scalar type, Shape shape) const {
  const ScopedErrorSuppression suppression;
  const int rank = shape.cols > 0 ? 2 : 1;
  const std::array<hsize_t, 2> sizes{shape.rows, shape.cols};
  const Object space(H5Screate_simple(rank, sizes.data(), nullptr));
  const Object layout(H5Pcreate(H5P_DATASET_CREATE));
  if (shape.rows > 0) {
    const hsize_t chunk_count = 1 + shape.size() / kChunkElementCount;
    const std::array<hsize_t, 2> chunk{(shape.rows + chunk_count - 1) / chunk_count, shape.cols};
    H5Pset_chunk(layout.id_, rank, chunk.data());
    H5Pset_fletcher32(layout.id_);
  }
  // Without a chunk cache, a write error is reported here instead of being lost when the dataset is closed.
  const Object access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(access.id_, 0, 0, 1);
  Object array =
      adopt_handle(H5Dcreate2(id_, name.c_str(), get_native_type(type), space.id_, H5P_DEFAULT, layout.id_, access.id_),
                   "write", name);
  if (shape.rows > 0)
    check_result(H5Dwrite(array.id_, get_native_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values), "write", name);
  return array;
}

bool Object::has_attribute(const std::string& name) const {
  const ScopedErrorSuppression suppression;
  return check_result(H5Aexists(id_, name.c_str()), "look up attribute", name) > 0;
}

std::vector<std::string> Object::list_attributes() const {
  const ScopedErrorSuppression suppression;
  std::vector<std::string> names;
  check_result(H5Aiterate2(id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5A_info_t>, &names), "list");
  std::ranges::sort(names);
  return names;
}

std::string Object::read_string(const std::string& attribute) const {
  const ScopedErrorSuppression suppression;
  const Object attribute_handle =
      adopt_handle(H5Aopen(id_, attribute.c_str(), H5P_DEFAULT), "open attribute", attribute);
  const Object type(H5Aget_type(attribute_handle.id_));
  const Object space(H5Aget_space(attribute_handle.id_));
  require(H5Tget_class(type.id_) == H5T_STRING && H5Sget_simple_extent_npoints(space.id_) == 1,
          "attribute {} of {} is not a string", attribute, path());
  if (H5Tis_variable_str(type.id_) <= 0) {
    std::string value(H5Tget_size(type.id_), '\0');
    check_result(H5Aread(attribute_handle.id_, type.id_, value.data()), "read attribute", attribute);
    return value.substr(0, value.find('\0'));
  }
  char* characters = nullptr;
  check_result(H5Aread(attribute_handle.id_, type.id_, static_cast<void*>(&characters)), "read attribute", attribute);
  std::string value = characters != nullptr ? characters : "";
  H5free_memory(characters);
  return value;
}

std::vector<double> Object::read_numbers(const std::string& attribute) const {
  const ScopedErrorSuppression suppression;
  const Object attribute_handle =
      adopt_handle(H5Aopen(id_, attribute.c_str(), H5P_DEFAULT), "open attribute", attribute);
  const Object space(H5Aget_space(attribute_handle.id_));
  std::vector<double> values(check_result(H5Sget_simple_extent_npoints(space.id_), "read attribute", attribute));
  check_result(H5Aread(attribute_handle.id_, H5T_NATIVE_DOUBLE, values.data()), "read attribute", attribute);
  require(std::ranges::all_of(values, [](double value) { return std::isfinite(value); }),
          "attribute {} of {} is not finite", attribute, path());
  return values;
}

double Object::read_number(const std::string& attribute) const {
  const std::vector<double> values = read_numbers(attribute);
  require(values.size() == 1, "attribute {} of {} is not a single number", attribute, path());
  return values[0];
}

int Object::read_integer(const std::string& attribute, int min_value, int max_value) const {
  const double value = read_number(attribute);
  require(value >= min_value && value <= max_value && value == std::floor(value),
          "attribute {} of {} is {}, expected an integer from {} to {}", attribute, path(), value, min_value,
          max_value);
  return static_cast<int>(value);
}

void Object::write_attribute(const std::string& name, int64_t type, int64_t space, const void* value) const {
  const Object owned_space(space);
  const ScopedErrorSuppression suppression;
  if (has_attribute(name)) check_result(H5Adelete(id_, name.c_str()), "write", name);
  const Object attribute_handle =
      adopt_handle(H5Acreate2(id_, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT), "write", name);
  check_result(H5Awrite(attribute_handle.id_, type, value), "write", name);
}

// Fixed-length strings are stored in the checksummed object header. Variable-length strings would be stored in the
// global heap, which has no checksum.
void Object::set_attribute(const std::string& attribute, std::string_view text) const {
  const Object type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type.id_, text.size() + 1);
  H5Tset_cset(type.id_, H5T_CSET_UTF8);
  write_attribute(attribute, type.id_, H5Screate(H5S_SCALAR), std::string(text).c_str());
}

void Object::set_attribute(const std::string& attribute, std::span<const double> numbers) const {
  const hsize_t size = numbers.size();
  write_attribute(attribute, H5T_NATIVE_DOUBLE, H5Screate_simple(1, &size, nullptr), numbers.data());
}

void Object::set_attribute(const std::string& attribute, double number) const {
  write_attribute(attribute, H5T_NATIVE_DOUBLE, H5Screate(H5S_SCALAR), &number);
}

void Object::set_attribute(const std::string& attribute, int number) const {
  write_attribute(attribute, H5T_NATIVE_INT32, H5Screate(H5S_SCALAR), &number);
}

std::optional<FormatHeader> read_format_header(const std::filesystem::path& file) {
  if (const ScopedErrorSuppression suppression;
      !std::filesystem::is_regular_file(file) || H5Fis_hdf5(file.c_str()) <= 0)
    return std::nullopt;
  const Object root = Object::open(file);
  if (!root.has_attribute("format")) return std::nullopt;
  return FormatHeader{root.read_string("format"),
                      root.read_integer("format_version", 1, std::numeric_limits<int>::max())};
}

void write_format_header(const Object& file, std::string_view kind, int version) {
  file.set_attribute("format", kind);
  file.set_attribute("format_version", version);
}

Object open_with_format_check(const std::filesystem::path& file, std::string_view kind, int max_version) {
  Object root = Object::open(file);
  require(root.has_attribute("format"), "expected a {}, but the HDF5 file has no 'format' attribute", kind);
  const std::string actual_kind = root.read_string("format");
  require(actual_kind == kind, "expected a {}, got a {}", kind, actual_kind);
  const int version = root.read_integer("format_version", 1, std::numeric_limits<int>::max());
  require(version <= max_version, "format version {} needs a newer gnnengine; this one reads up to version {}", version,
          max_version);
  return root;
}

}  // namespace gnnengine::hdf5
