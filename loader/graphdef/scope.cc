#include "loader/graphdef/scope.h"

#include <algorithm>

#include "loader/custom/definitions.h"
#include "loader/graphdef/rules.h"
#include "loader/graphdef/signature.h"
#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {
namespace {

void check_operands(const NodeDef& node, const Exprs& operands) {
  const Signature& signature = *find_signature(node.op);
  const Dims codes = signature.input_codes(node);
  require(codes.size() == operands.size(), "it takes {} inputs, but has {}", codes.size(),
          operands.size());
  for (const int64_t code : signature.output_codes(node)) {
    if (is_complex(code)) plain_dtype(code);
  }
  for (size_t i = 0; i < codes.size(); ++i) {
    const Type type = operands[i].type();
    if (type.is_list() != is_handle(codes[i])) unsupported("input {} cannot be {}", i, type);
    if (codes[i] == kNoType || type.is_list()) continue;
    require(type.dtype == plain_dtype(codes[i]), "input {} is {}, but the node says {}", i, type,
            plain_dtype(codes[i]));
  }
}

/// Without TensorFlow's own notes, and without types, which the operands show.
custom::Attributes custom_attributes(const NodeDef& node) {
  custom::Attributes all;
  for (const Attribute& given : node.attributes) {
    if (given.name.starts_with('_') || given.kind == Attribute::kType) continue;
    custom::Attribute attribute{given.name, given.reals, given.texts};
    attribute.numbers.insert(attribute.numbers.end(), given.integers.begin(), given.integers.end());
    attribute.is_unreadable = given.kind > Attribute::kType;
    if (given.kind == Attribute::kShape && given.messages.size() == 1) {
      const Shape shape = read_shape(given.messages[0].view);
      attribute.is_unreadable = !shape.has_rank();
      if (shape.has_rank()) attribute.numbers.assign(shape.dims().begin(), shape.dims().end());
    }
    all.push_back(std::move(attribute));
  }
  return all;
}

Rule rule_for(const StepPtr& step) {
  if (const custom::Definition* definition = custom::find_definition(step->node->op)) {
    return (*definition)(custom_attributes(*step->node));
  }
  return [step](Builder& builder, const Exprs& operands, Promises& promises) {
    TfNode node(*step, builder, operands, promises);
    const auto entry = rules().all().find(node.def().op);
    if (entry == rules().all().end()) return lower_body(*step->bodies[0], builder, operands);
    if (entry->second.serves == Serves::signature) check_operands(node.def(), operands);
    Exprs results = entry->second.rule(node);
    node.require_all_read();
    for (size_t i = 0; i < std::min(results.size(), promises.size()); ++i) {
      if (!node.wants_output(static_cast<int>(i))) continue;
      Expr& result = results[i];
      if (!result) unsupported("its output {} is not supported", i);
      if (is_integer(result.dtype()) && is_integer(promises[i].dtype)) {
        result = convert(result, promises[i].dtype);
      }
    }
    return results;
  };
}

std::string why_unknown(const std::string& op) {
  const bool is_variable = op.starts_with("Variable") || op == "VarHandleOp";
  return is_variable ? "a GraphDef holds no values of variables: freeze the graph"
                     : "unknown operator";
}

}  // namespace

std::string place_of(const NodeDef& node) {
  return fmt::format("node #{} \"{}\" ({})", node.index, node.name, node.op);
}

std::string Scope::lower(const StepPtr& step, bool leave_opaque, const Type& declared) {
  const NodeDef& node = *step->node;
  const std::string place = place_of(node);
  builder_.enter(place);
  return at_place(place, [&] {
    Exprs operands;
    for (const std::string& name : step->inputs) operands.push_back(find(name));
    Types results(step->outputs.size());
    if (const Signature* signature = find_signature(node.op)) {
      const Dims codes = signature->output_codes(node);
      for (size_t i = 0; i < std::min(codes.size(), results.size()); ++i) {
        results[i].dtype = dtype_from_code(codes[i]);
      }
    }
    if (declared.dtype != DType::unknown) results[0] = declared;

    std::string why = step->unsupported;
    const bool is_known = !step->bodies.empty() || rules().all().contains(node.op) ||
                          custom::find_definition(node.op) != nullptr;
    if (why.empty() && (leave_opaque || !is_known)) why = why_unknown(node.op);
    const Lowered lowered = why.empty() ? apply_rule(builder_, rule_for(step), operands, results)
                                        : make_opaque(builder_, why, operands, results);
    for (size_t i = 0; i < results.size(); ++i) define(step->outputs[i], lowered.results[i]);
    return lowered.unsupported;
  });
}

Exprs lower_body(const Body& body, Builder& builder, const Exprs& arguments) {
  require(arguments.size() == body.arguments.size(), "its function takes {} arguments, not {}",
          body.arguments.size(), arguments.size());
  Scope scope(builder);
  for (size_t i = 0; i < arguments.size(); ++i) scope.define(body.arguments[i], arguments[i]);
  for (const StepPtr& step : body.steps) {
    const std::string why = scope.lower(step);
    if (!why.empty()) unsupported("{}: {}", place_of(*step->node), why);
  }
  Exprs results;
  for (const std::string& name : body.results) results.push_back(scope.find(name));
  return results;
}

}  // namespace assay::graphdef
