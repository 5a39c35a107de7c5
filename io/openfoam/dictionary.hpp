// OpenFOAM's dictionaries, after the expansion of #include directives and $macros.
#pragma once

#include <span>

#include "io/openfoam/lexer.hpp"

namespace gnnengine::openfoam {

struct DictionaryEntry;

struct Dictionary {
  std::vector<DictionaryEntry> entries;

  /// Returns the entry with exactly this key, or null.
  const DictionaryEntry* find_literal(std::string_view key) const;
  /// As find_literal, but falls back on the last entry whose key is a regular expression that matches `key`.
  const DictionaryEntry* find_entry(const std::string& key) const;
  /// Returns null unless `key` is a subdictionary.
  const Dictionary* find_dictionary(const std::string& key) const;
  /// Throws if there is no such entry.
  const DictionaryEntry& get_entry(const std::string& key) const;
  /// Returns the word or string of the entry `key`, or `default_word` if there is no such entry.
  std::string get_word(const std::string& key, std::string_view default_word = {}) const;
  double get_number(const std::string& key, std::optional<double> default_number = {}) const;

  /// Replaces any entry with the same key, except that two subdictionaries are merged.
  void merge_entry(DictionaryEntry entry);
};

struct DictionaryEntry {
  std::string key;
  std::vector<Token> tokens = {};
  bool is_pattern = false;  ///< The key is quoted, and so a regular expression.
  bool is_dictionary = false;
  Dictionary dictionary = {};
};

/// Reads the values of one entry in order. Errors name the entry.
class ValueReader {
 public:
  /// Throws if `entry` depends on an undefined macro, or on code such as #calc, which is never executed.
  explicit ValueReader(const DictionaryEntry& entry);

  bool is_at_end() const { return tokens_.empty(); }
  /// Consumes and returns the next token if it is a word or a string. Otherwise returns an empty string.
  std::string read_optional_word();
  /// Consumes `character` if it is next.
  bool skip_punctuation(char character);
  void expect_punctuation(char character);
  /// Consumes the opening parenthesis of a list, and its optional size.
  void begin_list();
  /// Reads a number, the components of a vector or tensor, or a typed list.
  std::vector<double> read_value();
  /// Reads `uniform VALUE`, `nonuniform LIST` or `VALUE`. Returns one value, or one for each item of the list.
  std::vector<double> read_field();

 private:
  double read_number();

  std::string key_;
  std::span<const Token> tokens_;
};

/// Returns `values` as [item, component]. Throws unless they are one value, which is repeated, or one for each item.
std::vector<double> broadcast_values(std::vector<double> values, size_t item_count, int component_count);

/// Returns `dictionary` in OpenFOAM's ASCII format.
std::string format_dictionary(const Dictionary& dictionary, int depth = 0);

}  // namespace gnnengine::openfoam
