#include "loader/graphdef/operator_signatures.h"

#include <algorithm>

#include "loader/graphdef/rules.h"
#include "loader/graphdef/signature.h"

namespace assay::graphdef {
namespace {

OperandSpec operand_spec(const Signature::Argument& argument) {
  OperandSpec spec{.name = std::string(argument.name), .is_repeated = !argument.count.empty()};
  if (argument.has_fixed_type()) {
    spec.dtype = parse_dtype(argument.type).value_or(DType::unknown);
    return spec;
  }
  spec.group = argument.type;
  const std::initializer_list<std::string_view> of_data = {"T",       "U",  "dtype", "SrcT",
                                                           "Tparams", "Ta", "Tb",    "T_threshold"};
  spec.dtype = std::ranges::count(of_data, argument.type) > 0 ? DType::f32 : DType::i32;
  return spec;
}

AttributeKind attribute_kind(std::string_view kind) {
  using enum AttributeKind;
  const std::map<std::string_view, AttributeKind> kinds = {
      {"int", integer},   {"bool", integer},  {"float", real},     {"string", text},
      {"type", text},     {"ints", integers}, {"shape", integers}, {"floats", reals},
      {"strings", texts}, {"tensor", tensor}};
  return kinds.contains(kind) ? kinds.at(kind) : other;
}

}  // namespace

std::vector<std::string> operators_with_signatures() {
  const auto is_special = [](const Signature::Argument& one) {
    return one.is_mixed || (one.has_fixed_type() && !parse_dtype(one.type));
  };
  const NameSet left_out = {"Switch", "Merge", "Complex", "ComplexAbs",
                            "Real",   "Imag",  "RFFT",    "IRFFT"};
  Names names;
  for (const auto& [op, rule] : rules().all()) {
    const Signature& signature = *find_signature(op);
    if (std::ranges::none_of(signature.inputs, is_special) &&
        std::ranges::none_of(signature.outputs, is_special) && !left_out.contains(op)) {
      names.push_back(op);
    }
  }
  return names;
}

OperatorSignature signature_of(const std::string& op) {
  const Signature& signature = *find_signature(op);
  OperatorSignature result;
  std::ranges::transform(signature.inputs, std::back_inserter(result.operands), operand_spec);
  std::ranges::transform(signature.outputs, std::back_inserter(result.results), operand_spec);
  for (size_t i = 1; op.starts_with("FusedBatchNorm") && i < result.results.size(); ++i) {
    result.results[i].is_optional = true;
  }
  for (const Signature::Parameter& one : signature.parameters) {
    result.attributes.push_back({std::string(one.name), attribute_kind(one.kind),
                                 std::string(one.otherwise), one.is_required});
  }
  return result;
}

}  // namespace assay::graphdef
