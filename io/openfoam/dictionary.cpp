#include "io/openfoam/dictionary.hpp"

#include <regex.h>

#include <algorithm>

namespace gnnengine::openfoam {
namespace {

/// OpenFOAM's keys are POSIX extended regular expressions, with an optional prefix (?i) to ignore letter case.
bool matches_key_pattern(const std::string& pattern, const std::string& key) {
  const bool ignores_case = pattern.starts_with("(?i)");
  const std::string anchored_pattern = fmt::format("^({})$", pattern.substr(ignores_case ? 4 : 0));
  regex_t regex{};
  require(regcomp(&regex, anchored_pattern.c_str(), REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0)) == 0,
          "the key \"{}\" is not a valid regular expression", pattern);
  const std::unique_ptr<regex_t, decltype(&regfree)> owner(&regex, &regfree);
  return regexec(&regex, key.c_str(), 0, nullptr, 0) == 0;
}

std::string format_token(const Token& token) {
  if (token.kind == Token::Kind::string) return fmt::format("\"{}\"", token.text);
  if (token.kind != Token::Kind::list) return token.text;
  const std::span<const double> values = *token.values;
  const size_t component_count = get_component_count(token.text);
  const bool has_parentheses = token.text != "scalar" && token.text != "label";
  std::string text = fmt::format("List<{}>\n{}\n(\n", token.text, values.size() / component_count);
  for (size_t offset = 0; offset < values.size(); offset += component_count) {
    fmt::format_to(std::back_inserter(text), "{}{}{}\n", has_parentheses ? "(" : "",
                   fmt::join(values.subspan(offset, component_count), " "), has_parentheses ? ")" : "");
  }
  return text + ')';
}

}  // namespace

const DictionaryEntry* Dictionary::find_literal(std::string_view key) const {
  const auto entry = std::ranges::find(entries, key, &DictionaryEntry::key);
  return entry != entries.end() ? &*entry : nullptr;
}

const DictionaryEntry* Dictionary::find_entry(const std::string& key) const {
  if (const DictionaryEntry* entry = find_literal(key)) return entry;
  const auto match = std::find_if(entries.rbegin(), entries.rend(), [&](const DictionaryEntry& entry) {
    return entry.is_pattern && matches_key_pattern(entry.key, key);
  });
  return match != entries.rend() ? &*match : nullptr;
}

const Dictionary* Dictionary::find_dictionary(const std::string& key) const {
  const DictionaryEntry* entry = find_entry(key);
  return entry != nullptr && entry->is_dictionary ? &entry->dictionary : nullptr;
}

const DictionaryEntry& Dictionary::get_entry(const std::string& key) const {
  const DictionaryEntry* entry = find_entry(key);
  if (entry == nullptr) throw Error("the entry '{}' is missing", key);
  return *entry;
}

std::string Dictionary::get_word(const std::string& key, std::string_view default_word) const {
  const DictionaryEntry* entry = find_entry(key);
  return entry != nullptr ? ValueReader(*entry).read_optional_word() : std::string(default_word);
}

double Dictionary::get_number(const std::string& key, std::optional<double> default_number) const {
  if (default_number && find_entry(key) == nullptr) return *default_number;
  const std::vector<double> values = ValueReader(get_entry(key)).read_value();
  require(values.size() == 1, "the entry '{}' must be one number", key);
  return values[0];
}

void Dictionary::merge_entry(DictionaryEntry entry) {
  const auto existing = std::ranges::find(entries, entry.key, &DictionaryEntry::key);
  if (existing == entries.end()) {
    entries.push_back(std::move(entry));
  } else if (existing->is_dictionary && entry.is_dictionary) {
    for (DictionaryEntry& child : entry.dictionary.entries) existing->dictionary.merge_entry(std::move(child));
  } else {
    *existing = std::move(entry);
  }
}

ValueReader::ValueReader(const DictionaryEntry& entry) : key_(entry.key), tokens_(entry.tokens) {
  for (const Token& token : tokens_) {
    if (token.has_prefix('$')) throw Error("the entry '{}' depends on {}, which is not defined", key_, token.text);
    if (!token.has_prefix('#')) continue;
    throw Error("the entry '{}' depends on {}, which is never executed; replace it by its result", key_,
                token.text.substr(0, token.text.find_first_of("{ \n", 2)));
  }
}

std::string ValueReader::read_optional_word() {
  if (is_at_end() || (tokens_[0].kind != Token::Kind::word && tokens_[0].kind != Token::Kind::string)) return {};
  return std::exchange(tokens_, tokens_.subspan(1))[0].text;
}

bool ValueReader::skip_punctuation(char character) {
  if (is_at_end() || !tokens_[0].is_punctuation(character)) return false;
  tokens_ = tokens_.subspan(1);
  return true;
}

void ValueReader::expect_punctuation(char character) {
  require(skip_punctuation(character), "the entry '{}' lacks a '{}'", key_, character);
}

void ValueReader::begin_list() {
  if (skip_punctuation('(')) return;
  read_number();
  expect_punctuation('(');
}

double ValueReader::read_number() {
  require(!is_at_end() && tokens_[0].kind == Token::Kind::number, "the entry '{}' has '{}' in place of a number", key_,
          is_at_end() ? ";" : tokens_[0].text);
  return std::exchange(tokens_, tokens_.subspan(1))[0].number;
}

std::vector<double> ValueReader::read_value() {
  if (!is_at_end() && tokens_[0].kind == Token::Kind::list)
    return *std::exchange(tokens_, tokens_.subspan(1))[0].values;
  if (!skip_punctuation('(')) return {read_number()};
  std::vector<double> components;
  while (!skip_punctuation(')')) components.push_back(read_number());
  return components;
}

std::vector<double> ValueReader::read_field() {
  const std::string form = read_optional_word();
  require(form.empty() || form == "uniform" || form == "nonuniform",
          "the entry '{}' must be uniform or nonuniform, got '{}'", key_, form);
  if (form != "nonuniform" || is_at_end() || tokens_[0].kind == Token::Kind::list) return read_value();
  std::vector<double> values;
  // An empty list in a binary file is only its size.
  if (tokens_.size() == 1 && read_number() == 0) return values;
  for (begin_list(); !skip_punctuation(')');) std::ranges::copy(read_value(), std::back_inserter(values));
  return values;
}

std::vector<double> broadcast_values(std::vector<double> values, size_t item_count, int component_count) {
  if (values.size() == item_count * component_count) return values;
  require(std::ssize(values) == component_count, "expected 1 or {} values of {} components, got {} numbers", item_count,
          component_count, values.size());
  values.resize(item_count * component_count);
  for (size_t index = component_count; index < values.size(); ++index) values[index] = values[index - component_count];
  return values;
}

std::string format_dictionary(const Dictionary& dictionary, int depth) {
  const std::string indent(4 * static_cast<size_t>(depth), ' ');
  std::string text;
  for (const DictionaryEntry& entry : dictionary.entries) {
    text += indent + (entry.is_pattern ? fmt::format("\"{}\"", entry.key) : entry.key);
    for (const Token& token : entry.tokens) text += ' ' + format_token(token);
    text += entry.is_dictionary
                ? fmt::format("\n{0}{{\n{1}{0}}}\n", indent, format_dictionary(entry.dictionary, depth + 1))
                : ";\n";
  }
  return text;
}

}  // namespace gnnengine::openfoam
