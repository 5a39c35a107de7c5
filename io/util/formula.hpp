#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gnnengine {

/// A set of expressions in muparser syntax that share named variables.
class FormulaSet {
 public:
  /// Throws if a variable name or a formula is invalid.
  FormulaSet(const std::vector<std::string>& formulas, const std::vector<std::string>& names);
  ~FormulaSet();

  /// Returns one result per formula, given one value per variable. The result is valid until the next call.
  std::span<const double> evaluate(std::span<const double> values);
  /// Returns whether any formula references the variable `name`.
  bool uses_variable(const std::string& name) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace gnnengine
