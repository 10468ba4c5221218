// Drops nodes: first all that are far from the blamed region, then runs of them, ever shorter.
#include <algorithm>

#include "harness/reduce/search.h"

namespace assay::reducing {
namespace {

using Marks = std::vector<bool>;

/// The best so far, loaded once for all the parts that are cut from it.
class Cutter {
 public:
  explicit Cutter(Search& search)
      : search_(search), whole_(search.best()), workload_(workload_of(whole_, "the model")) {}

  const Draft& draft() const { return whole_.draft; }
  bool is_constant(const std::string& name) const {
    const int tensor = workload_.model.find_tensor(name);
    return tensor != kNone && workload_.model.tensors[tensor].is_constant;
  }

  Specimen part(const Marks& kept) const {
    Specimen cut = part_of(whole_, workload_.model, kept, [&](const std::vector<int>& tensors) {
      return search_.examiner().stand_ins(workload_, tensors);
    });
    declare_results(cut.draft);
    return cut;
  }
  bool keep(const Marks& kept) const {
    return search_.attempt("fewer nodes", [&] { return part(kept); });
  }

 private:
  Search& search_;
  Specimen whole_;
  Workload workload_;
};

bool any_in(const std::vector<std::string>& names, const std::set<std::string>& set) {
  return std::ranges::any_of(names, [&](const std::string& name) { return set.contains(name); });
}

/// With the nodes that compute their constants, such as the dequantizing of a weight.
Marks with_constants(const Cutter& cutter, Marks kept) {
  std::set<std::string> wanted;
  for (size_t i = kept.size(); i-- > 0;) {
    const DraftNode& node = cutter.draft().nodes[i];
    kept[i] = kept[i] || any_in(node.outputs, wanted);
    if (!kept[i]) continue;
    for (const std::string& name : node.reads()) {
      if (cutter.is_constant(name)) wanted.insert(name);
    }
  }
  return kept;
}

/// With the nodes that feed them, and those that they feed.
Marks with_neighbours(const Draft& draft, Marks kept) {
  std::set<std::string> read;
  std::set<std::string> written;
  for (size_t i = 0; i < kept.size(); ++i) {
    if (!kept[i]) continue;
    for (std::string& name : draft.nodes[i].reads()) read.insert(std::move(name));
    written.insert(draft.nodes[i].outputs.begin(), draft.nodes[i].outputs.end());
  }
  for (size_t i = 0; i < kept.size(); ++i) {
    kept[i] =
        kept[i] || any_in(draft.nodes[i].outputs, read) || any_in(draft.nodes[i].reads(), written);
  }
  return kept;
}

Marks suspected_nodes(const Search& search) {
  Marks marks;
  for (const DraftNode& node : search.best().draft.nodes)
    marks.push_back(any_in(node.outputs, search.suspects()));
  return marks;
}

void close_in_on_suspects(Search& search) {
  const Cutter cutter(search);
  Marks kept = suspected_nodes(search);
  if (cutter.keep(kept)) return;
  for (int reach = 1; !cutter.keep(with_constants(cutter, kept)); reach *= 2) {
    const Marks before = kept;
    for (int i = 0; i < reach; ++i) kept = with_neighbours(cutter.draft(), kept);
    if (kept == before) return;
  }
}

/// Tries without each run of `length` nodes, from the last to the first.
bool drop_runs(Search& search, size_t length) {
  bool has_dropped = false;
  std::optional<Cutter> cutter(std::in_place, search);
  for (size_t end = cutter->draft().nodes.size(); end > 0 && !search.is_out_of_time();) {
    const size_t first = end - std::min(end, length);
    Marks kept(cutter->draft().nodes.size(), true);
    for (; end > first; --end) kept[end - 1] = false;
    if (std::ranges::count(kept, true) == 0 || !cutter->keep(kept)) continue;
    has_dropped = true;
    cutter.emplace(search);
  }
  return has_dropped;
}

/// A node that was wrong only under a tap must give an output, or no script could show it.
void expose_culprit(Search& search) {
  if (search.symptom().worst_output() != nullptr) return;
  for (const Culprit& culprit : std::vector(search.symptom().culprits)) {
    if (!search.suspects().contains(culprit.worst.name)) continue;
    search.attempt("an output for the wrong node", [&] {
      Specimen shown = search.best();
      require(std::ranges::count(shown.draft.outputs, culprit.worst.name) == 0,
              "it is one already");
      shown.draft.outputs.push_back(culprit.worst.name);
      declare_results(shown.draft);
      return shown;
    });
  }
}

}  // namespace

void leap(Search& search) {
  if (search.suspects().empty() || !search.symptom().culprits[0].worst.truth) return;
  const OutputResult wrong = search.symptom().culprits[0].worst;
  search.fix_manner(&wrong);
  search.attempt("the blamed region at its smallest", [&] {
    const Specimen region = Cutter(search).part(suspected_nodes(search));
    return with_few_digits(with_least_shapes(search, region, wrong), 1);
  });
  search.fix_manner(nullptr);
}

void drop_nodes(Search& search) {
  if (!search.suspects().empty() && !search.is_confirmed()) close_in_on_suspects(search);
  expose_culprit(search);
  const auto count = [&] { return search.best().draft.nodes.size(); };
  for (size_t length = (count() + 1) / 2; length > 1;
       length = (std::min(length, count()) + 1) / 2) {
    drop_runs(search, length);
  }
  while (count() > 1 && drop_runs(search, 1)) continue;
  if (!search.is_confirmed()) search.attempt("the whole model", [&] { return search.best(); });
}

}  // namespace assay::reducing
