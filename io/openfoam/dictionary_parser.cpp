#include "io/openfoam/dictionary_parser.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace gnnengine::openfoam {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 10> kConstraintTypes{
    "cyclic",    "cyclicAMI",       "cyclicACMI", "cyclicSlip",    "empty",
    "processor", "processorCyclic", "symmetry",   "symmetryPlane", "wedge"};

size_t count_tokens(const DictionaryEntry& entry) {
  size_t token_count = 1 + entry.tokens.size();
  for (const DictionaryEntry& child : entry.dictionary.entries) token_count += count_tokens(child);
  return token_count;
}

/// Looks up a name whose scopes are separated by dots or slashes. A key may itself contain dots.
const DictionaryEntry* find_scoped_entry(const Dictionary& dictionary, std::string_view name) {
  if (const DictionaryEntry* entry = dictionary.find_literal(name)) return entry;
  for (size_t end = name.find_first_of("./"); end != std::string_view::npos; end = name.find_first_of("./", end + 1)) {
    if (const Dictionary* child = dictionary.find_dictionary(std::string(name.substr(0, end))))
      return find_scoped_entry(*child, name.substr(end + 1));
  }
  return nullptr;
}

class DictionaryParser {
 public:
  explicit DictionaryParser(fs::path case_directory = {}) : case_directory_(std::move(case_directory)) {}

  /// A `terminator` of 0 is the end of the file.
  Dictionary parse_scope(Lexer& lexer, char terminator, const std::string& key = {}) {
    push_scope(key);
    parse_entries(lexer, terminator);
    return pop_scope();
  }

  Dictionary parse_root_file(const fs::path& file) {
    push_scope({});
    parse_file(file);
    return pop_scope();
  }

 private:
  static constexpr size_t kMaxDepth = 64;
  static constexpr size_t kMaxIncludeCount = 1000;
  static constexpr size_t kMaxExpandedTokenCount = 2'000'000;

  void push_scope(const std::string& key) {
    require(scopes_.size() < kMaxDepth, "dictionaries are nested more than {} deep", kMaxDepth);
    scopes_.push_back({.key = key, .is_dictionary = true});
  }

  Dictionary pop_scope() {
    Dictionary dictionary = std::move(scopes_.back().dictionary);
    scopes_.pop_back();
    return dictionary;
  }

  void parse_file(const fs::path& file) {
    require(files_.size() < kMaxDepth && ++file_count_ <= kMaxIncludeCount, "too many #include directives");
    Lexer lexer = with_error_context(file.string(), [&] { return Lexer::open_file(file); });
    files_.push_back(file);
    try {
      parse_entries(lexer, 0);
    } catch (Error& error) {
      // A cyclic include would repeat the context.
      if (std::ranges::count(files_, file) == 1)
        error.prepend_context(fmt::format("{}:{}", file.string(), lexer.get_line_number()));
      files_.pop_back();
      throw;
    }
    files_.pop_back();
  }

  void parse_entries(Lexer& lexer, char terminator) {
    for (Token key = lexer.read_token(); !key.is_punctuation(terminator); key = lexer.read_token()) {
      if (key.kind == Token::Kind::end) return require(terminator == 0, "expected '{}'", terminator);
      if (key.is_punctuation(';')) continue;
      require(key.kind != Token::Kind::punctuation, "expected a keyword, got '{}'", key.text);
      if (key.has_prefix('#')) {
        apply_directive(key.text, lexer);
      } else if (key.has_prefix('$')) {
        parse_macro_entry(key, lexer);
      } else {
        parse_entry(key, lexer);
      }
    }
  }

  void parse_entry(const Token& key, Lexer& lexer) {
    DictionaryEntry entry{.key = key.text, .is_pattern = key.kind == Token::Kind::string};
    entry.is_dictionary = lexer.skip_character('{');
    if (entry.is_dictionary) entry.dictionary = parse_scope(lexer, '}', key.text);
    if (!entry.is_dictionary) parse_tokens(entry, lexer);
    if (entry.key == "FoamFile") {
      lexer.set_format(entry.dictionary.get_word("format"), entry.dictionary.get_word("arch"));
      if (files_.size() > 1) return;
    }
    scopes_.back().dictionary.merge_entry(std::move(entry));
  }

  void parse_tokens(DictionaryEntry& entry, Lexer& lexer) {
    int depth = 0;
    for (Token token = lexer.read_token(); depth > 0 || !token.is_punctuation(';'); token = lexer.read_token()) {
      if (token.is_punctuation('(') || token.is_punctuation('{')) ++depth;
      if (token.is_punctuation(')') || token.is_punctuation('}')) --depth;
      require(token.kind != Token::Kind::end && depth >= 0, "the entry '{}' does not end with ';'", entry.key);
      const DictionaryEntry* macro = token.has_prefix('$') ? find_macro(token.text) : nullptr;
      if (macro == nullptr) {
        entry.tokens.push_back(std::move(token));
      } else if (macro->is_dictionary) {
        entry.is_dictionary = true;
        entry.dictionary = macro->dictionary;
      } else {
        entry.tokens.insert(entry.tokens.end(), macro->tokens.begin(), macro->tokens.end());
      }
    }
  }

  /// `$name;` inserts the entries of a dictionary. In `$name { ... }`, the macro is the key.
  void parse_macro_entry(const Token& key, Lexer& lexer) {
    const DictionaryEntry* macro = find_macro(key.text);
    if (macro == nullptr) throw Error("{} is not defined", key.text);
    if (!macro->is_dictionary) {
      require(macro->tokens.size() == 1, "{} is neither a dictionary nor a keyword", key.text);
      return parse_entry(Token(macro->tokens[0]), lexer);
    }
    for (DictionaryEntry& entry : std::vector(macro->dictionary.entries))
      scopes_.back().dictionary.merge_entry(std::move(entry));
  }

  const DictionaryEntry* find_macro(std::string_view text) {
    std::string_view name = text.starts_with("${") ? text.substr(2, text.size() - 3) : text.substr(1);
    size_t scope_count = scopes_.size();
    if (name.find_first_of(":/!") == 0) {
      name.remove_prefix(1);
      scope_count = 1;
    }
    for (; name.starts_with("..") && scope_count > 1; --scope_count)
      name.remove_prefix(name.starts_with("../") ? 3 : 1);
    if (name.starts_with('.')) name.remove_prefix(1);
    while (scope_count-- > 0) {
      const DictionaryEntry* entry = find_in_scope(scope_count, name);
      if (entry == nullptr) continue;
      expanded_token_count_ += count_tokens(*entry);
      require(expanded_token_count_ <= kMaxExpandedTokenCount, "macros expand to more than {} tokens",
              kMaxExpandedTokenCount);
      return entry;
    }
    return nullptr;
  }

  /// Also searches the subdictionaries that are still being parsed.
  const DictionaryEntry* find_in_scope(size_t scope_index, std::string_view name) const {
    const DictionaryEntry* entry = find_scoped_entry(scopes_[scope_index].dictionary, name);
    if (entry != nullptr || scope_index + 1 == scopes_.size()) return entry;
    const std::string& key = scopes_[scope_index + 1].key;
    const bool is_in_child = name.starts_with(key + '.') || name.starts_with(key + '/');
    return is_in_child ? find_in_scope(scope_index + 1, name.substr(key.size() + 1)) : nullptr;
  }

  void apply_directive(const std::string& directive, Lexer& lexer) {
    const Token argument = lexer.read_token();
    const bool is_optional = directive == "#includeIfPresent" || directive == "#sinclude";
    if (directive == "#include" || is_optional) {
      const fs::path file = resolve_include_path(argument.text);
      if (!is_optional || !find_stored_file(file).empty()) parse_file(file);
    } else if (directive == "#includeEtc") {
      include_installed_file(argument.text);
    } else if (directive == "#remove") {
      if (!argument.is_punctuation('(')) return remove_entries(argument);
      for (Token key = lexer.read_token(); !key.text.empty() && !key.is_punctuation(')'); key = lexer.read_token())
        remove_entries(key);
    } else {
      require(directive == "#inputMode" && argument.text == "merge",
              "the directive {} is not supported; replace it by its result", directive);
    }
  }

  void remove_entries(const Token& key) {
    const Dictionary selector{{{.key = key.text, .is_pattern = key.kind == Token::Kind::string}}};
    std::erase_if(scopes_.back().dictionary.entries,
                  [&](const DictionaryEntry& entry) { return selector.find_entry(entry.key) != nullptr; });
  }

  fs::path resolve_include_path(const std::string& name) const {
    require(!files_.empty(), "#include is not supported in this file");
    for (const std::string_view prefix : {"$FOAM_CASE/", "${FOAM_CASE}/", "<case>/"}) {
      if (name.starts_with(prefix)) return case_directory_ / name.substr(prefix.size());
    }
    for (const std::string directory : {"constant", "system"}) {
      if (name.starts_with(fmt::format("<{}>/", directory)))
        return case_directory_ / directory / name.substr(directory.size() + 3);
    }
    return files_.back().parent_path() / name;
  }

  /// setConstraintTypes is built in, so that reading a case needs no OpenFOAM installation.
  void include_installed_file(const std::string& name) {
    if (name == "caseDicts/setConstraintTypes") {
      for (const std::string_view type : kConstraintTypes) {
        Lexer lexer(fmt::format("{0} {{ type {0}; }}", type));
        parse_entries(lexer, 0);
      }
      return;
    }
    const char* installation = std::getenv("WM_PROJECT_DIR");
    if (installation == nullptr) throw Error("#includeEtc \"{}\" requires the variable WM_PROJECT_DIR", name);
    parse_file(fs::path(installation) / "etc" / name);
  }

  fs::path case_directory_;
  std::vector<DictionaryEntry> scopes_;  ///< The dictionaries that are being parsed, outermost first.
  std::vector<fs::path> files_;          ///< The files that are being parsed, outermost first.
  size_t file_count_ = 0;
  size_t expanded_token_count_ = 0;
};

}  // namespace

Dictionary read_entries(Lexer& lexer, char terminator) { return DictionaryParser().parse_scope(lexer, terminator); }

Dictionary read_header(Lexer& lexer) {
  require(lexer.read_token().text == "FoamFile" && lexer.skip_character('{'), "the file has no FoamFile header");
  Dictionary header = read_entries(lexer, '}');
  lexer.set_format(header.get_word("format"), header.get_word("arch"));
  return header;
}

Dictionary read_dictionary(const fs::path& file, const fs::path& case_directory) {
  return DictionaryParser(case_directory).parse_root_file(file);
}

bool is_constraint_type(std::string_view type) { return std::ranges::count(kConstraintTypes, type) > 0; }

}  // namespace gnnengine::openfoam
