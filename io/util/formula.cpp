#include "io/util/formula.hpp"

#include <muParser.h>

#include <algorithm>
#include <numbers>

#include "core/base/error.hpp"

namespace gnnengine {

struct FormulaSet::Impl {
  std::vector<double> variables;
  std::vector<double> results;
  mu::Parser parser;
};

FormulaSet::FormulaSet(const std::vector<std::string>& formulas, const std::vector<std::string>& names)
    : impl_(std::make_unique<Impl>()) {
  auto& [variables, results, parser] = *impl_;
  variables.resize(names.size());
  results.resize(formulas.size());
  try {
    parser.DefineConst("pi", std::numbers::pi);
    for (size_t i = 0; i < names.size(); ++i) parser.DefineVar(names[i], &variables[i]);
    if (formulas.empty()) return;
    parser.SetExpr(fmt::format("{}", fmt::join(formulas, ",")));
    int result_count = 0;
    parser.Eval(result_count);
    require(static_cast<size_t>(result_count) == formulas.size(),
            "a formula must evaluate to one value; use a point as the decimal separator");
    const mu::SToken* token = parser.GetByteCode().GetBase();
    for (; token->Cmd != mu::cmEND; ++token)
      require(token->Cmd != mu::cmASSIGN, "assignment with '=' is not allowed; compare with '=='");
  } catch (const mu::ParserError& error) {
    throw Error("{} (defined variables: {})", error.GetMsg(), fmt::join(names, ", "));
  }
}

FormulaSet::~FormulaSet() = default;

std::span<const double> FormulaSet::evaluate(std::span<const double> values) {
  auto& [variables, results, parser] = *impl_;
  std::ranges::copy(values, variables.begin());
  int result_count = 0;
  if (!results.empty()) std::copy_n(parser.Eval(result_count), results.size(), results.begin());
  return results;
}

bool FormulaSet::uses_variable(const std::string& name) const {
  return !impl_->results.empty() && impl_->parser.GetUsedVar().contains(name);
}

}  // namespace gnnengine
