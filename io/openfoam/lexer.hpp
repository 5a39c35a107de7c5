// Splits an OpenFOAM file into tokens. Errors do not name the file.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace gnnengine::openfoam {

/// Returns `file` or its gzip-compressed form `file`.gz, whichever is a regular file, or else an empty path.
std::filesystem::path find_stored_file(const std::filesystem::path& file);

struct Token {
  enum class Kind : uint8_t { end, punctuation, word, string, number, list };

  Kind kind = Kind::end;
  std::string text = {};  ///< As in the file. A string has no quotes, and a list has only its type, such as "vector".
  double number = 0;
  std::shared_ptr<const std::vector<double>> values = {};  ///< Of a list: [item, component].

  bool is_punctuation(char character) const { return kind == Kind::punctuation && text[0] == character; }
  bool has_prefix(char character) const { return kind == Kind::word && text[0] == character; }
};

/// Returns the component count of a type such as "scalar" or "symmTensor", or 0 if it is not a numeric type.
int get_component_count(std::string_view type);

class Lexer {
 public:
  explicit Lexer(std::string text) : text_(std::move(text)) {}
  /// Reads the first `max_size` bytes of the stored form of `file`.
  static Lexer open_file(const std::filesystem::path& file, size_t max_size = SIZE_MAX);

  /// Applies the `format` and `arch` entries of the file's header to the lists that follow.
  void set_format(std::string_view format, std::string_view architecture);

  /// A list with a numeric type, such as `List<scalar> 2(1 2)`, is one token. So are [dimensions] and #{ code #}.
  Token read_token();
  /// Consumes `character` if it is next.
  bool skip_character(char character);
  void expect_character(char character);
  /// Reads a list's size, which must be plausible for the size of the file.
  size_t read_size();
  /// Reads a list of `type` with its size. Returns [item, component].
  std::vector<double> read_list(std::string_view type);

  size_t get_line_number() const;

 private:
  void skip_whitespace();
  /// Returns the text up to and including `delimiter`.
  std::string read_through(std::string_view delimiter);
  std::string read_string();
  std::string read_word();
  double read_number();
  void append_item(std::vector<double>& values, std::string_view type, int component_count);
  template <class Value>
  std::vector<double> read_binary_values(size_t value_count);

  std::string text_;
  size_t position_ = 0;
  bool is_binary_ = false;
  bool has_64_bit_labels_ = false;
  bool has_32_bit_scalars_ = false;
};

}  // namespace gnnengine::openfoam
