#include "harness/passes/compiler.h"

#include <algorithm>
#include <span>

#include "harness/passes/builds.h"

namespace assay::gate {
namespace {

using State = PassRun::State;
using Names = std::vector<std::string>;

PassSet plus(PassSet set, std::span<const std::string> names) {
  set.insert(names.begin(), names.end());
  return set;
}

PassSet minus(PassSet set, const PassSet& names) {
  std::erase_if(set, [&](const std::string& name) { return names.contains(name); });
  return set;
}

class CompilerSearch {
 public:
  CompilerSearch(const Job& job, Backend& backend) : job_(job), builds_(job, backend) {}

  Outcome run() {
    const Judgement& shipped = builds_.judged({});
    const Judgement& control = builds_.judged(PassSet());
    list_passes();
    if (!control.is_faulty()) sound_ = PassSet();
    // A compile that failed does not say which of the later passes fire.
    if (!builds_.compiled({}).is_loaded) find_the_rest();
    walk(fired_in(builds_.compiled({}).is_loaded ? Choice() : all_but(faulty_)));
    if (shipped.is_faulty() && control.verdict != Verdict::wrong) find_the_rest();

    outcome_.with_all = shipped.verdict;
    outcome_.with_none = control.verdict;
    outcome_.subject =
        job_.options.backend.spec.empty() ? "the backend" : job_.options.backend.spec;
    for (const Judgement* one : {&control, &shipped}) {
      if (!one->findings.backend.name.empty()) outcome_.subject = to_string(one->findings.backend);
    }
    name_the_guilty();
    judge_the_others();
    choose_evidence();
    return std::move(outcome_);
  }

 private:
  PassResult& result_of(const std::string& pass) {
    return *std::ranges::find(outcome_.passes, pass, &PassResult::name);
  }
  Choice all_but(const PassSet& off) const {
    return off.empty() ? Choice() : minus(optional_, off);
  }
  bool is_sound(const Choice& choice) { return !builds_.judged(choice).is_faulty(); }

  /// A name that a compiler does not know is ignored, so a pass is optional only if it was seen to
  /// be off.
  void list_passes() {
    const Build& shipped = builds_.compiled({});
    const Build& control = builds_.compiled(PassSet());
    const std::vector<PassRun>& first = (shipped.is_loaded ? shipped : control).trace.passes;
    const std::vector<PassRun>& second = (shipped.is_loaded ? control : shipped).trace.passes;
    require(!first.empty() || !shipped.is_loaded,
            "{} lists no passes that can be switched off; for a model-to-model tool, use --tool or "
            "--chain",
            shipped.judgement->findings.backend.name);
    for (const std::vector<PassRun>* list : {&first, &second}) {
      for (const PassRun& pass : *list) {
        if (std::ranges::count(outcome_.passes, pass.name, &PassResult::name) > 0) continue;
        const bool is_stuck = !pass.is_required && control.state_of(pass.name) != State::off;
        if (is_stuck) outcome_.notes.push_back(pass.name + " ran although it was switched off");
        outcome_.passes.push_back({.name = pass.name, .is_required = pass.is_required || is_stuck});
        if (!outcome_.passes.back().is_required) optional_.insert(pass.name);
      }
    }
  }

  /// Of passes that may have fired in `choice`, those without which the program is another.
  void sift(const Choice& choice, std::span<const std::string> passes, PassSet& fired) {
    if (passes.empty()) return;
    const std::string& digest = builds_.compiled(choice).trace.digest;
    const PassSet fewer = minus(choice.value_or(optional_), plus({}, passes));
    if (!digest.empty() && builds_.compiled(fewer).trace.digest == digest) return;
    if (passes.size() == 1 || digest.empty()) return fired.insert(passes.begin(), passes.end());
    sift(choice, passes.first(passes.size() / 2), fired);
    sift(choice, passes.subspan(passes.size() / 2), fired);
  }

  /// The optional passes that changed the program, in order.
  Names fired_in(const Choice& choice) {
    Names unsure;
    PassSet fired;
    for (const PassRun& pass : builds_.compiled(choice).trace.passes) {
      if (!optional_.contains(pass.name)) continue;
      if (pass.state == State::ran) unsure.push_back(pass.name);
      if (pass.state == State::changed) fired.insert(pass.name);
    }
    if (builds_.compiled(choice).is_loaded) sift(choice, unsure, fired);
    Names ordered;
    for (const PassResult& pass : outcome_.passes) {
      if (fired.contains(pass.name)) ordered.push_back(pass.name);
    }
    return ordered;
  }

  void convict(const std::string& pass, const PassSet& choice) {
    const Judgement& judgement = builds_.judged(choice);
    result_of(pass).verdict = judgement.verdict;
    result_of(pass).cause = judgement.cause;
    faulty_.insert(pass);
    witnesses_[pass] = choice;
  }

  bool fires(const std::string& pass, const PassSet& before, const PassSet& after) {
    const Build& build = builds_.compiled(after);
    if (build.state_of(pass) != State::ran) {
      return !build.is_loaded || build.state_of(pass) == State::changed;
    }
    return build.trace.digest.empty() ||
           build.trace.digest != builds_.compiled(before).trace.digest;
  }

  /// Judges what `pass` adds to `before`. False if it is to be left off.
  bool admit(const std::string& pass, const PassSet& before, const PassSet& after) {
    const Judgement& now = builds_.judged(after);
    const Judgement& earlier = builds_.judged(before);
    PassResult& result = result_of(pass);
    const bool needs_later_passes = now.verdict == Verdict::failed &&
                                    builds_.judged({}).verdict != Verdict::failed &&
                                    builds_.compiled(after).state_of(pass) != State::failed;
    if (!now.is_faulty()) {
      result.verdict = now.verdict;
      result.cause = now.cause;
      sound_ = after;
    } else if (!earlier.is_faulty() && !needs_later_passes) {
      convict(pass, after);
      return false;
    } else if (now.verdict == Verdict::wrong && builds_.are_alike(earlier, now)) {
      result.verdict = Verdict::agrees;
      result.cause = "adds nothing to the fault before it";
    } else {
      result.verdict = Verdict::inconclusive;
      result.cause = needs_later_passes ? "its program does not run without later passes"
                                        : "the program was faulty before it";
    }
    return true;
  }

  /// A pass that has nothing to work on yet waits for the others.
  void walk(Names waiting) {
    for (const std::string& pass : waiting) {
      if (faulty_.contains(pass)) continue;
      result_of(pass).verdict = Verdict::inconclusive;
      result_of(pass).cause = "fires only together with a faulty pass";
    }
    PassSet on;
    const auto is_done = [&](const std::string& pass) {
      const PassSet next = plus(on, {&pass, 1});
      if (faulty_.contains(pass)) return true;
      if (!fires(pass, on, next)) return false;
      if (admit(pass, on, next)) on = next;
      return true;
    };
    while (std::erase_if(waiting, is_done) > 0) {
    }
  }

  /// Adds to `faulty_` until all the other passes together are sound.
  void find_the_rest() {
    while (sound_ && !is_sound(all_but(faulty_))) {
      const PassSet base = *sound_;
      const Build& build = builds_.compiled(all_but(faulty_));
      Names suspects;
      for (const PassResult& pass : outcome_.passes) {
        const bool is_open = !base.contains(pass.name) && !faulty_.contains(pass.name);
        if (!pass.is_required && is_open) suspects.push_back(pass.name);
      }
      if (suspects.empty()) return;
      const auto is_likely = [&](const auto& pass) {
        return build.state_of(pass) >= State::changed;
      };
      const auto unlikely = std::stable_partition(suspects.begin(), suspects.end(), is_likely);
      const auto first = [&](size_t count) { return plus(base, std::span(suspects).first(count)); };
      size_t sound = 0;
      size_t faulty = suspects.size();
      for (size_t next = unlikely - suspects.begin(); faulty - sound > 1; next = 0) {
        if (next <= sound || next >= faulty) next = (sound + faulty) / 2;
        (is_sound(first(next)) ? sound : faulty) = next;
      }
      // A fault that does not repeat, or that needs passes which were never listed.
      if (is_sound(first(faulty))) return;
      sound_ = first(sound);
      convict(suspects[sound], first(faulty));
    }
  }

  PassSet smallest_cure(PassSet& masked) {
    PassSet cure = faulty_;
    for (const std::string& pass : faulty_) {
      if (is_sound(all_but(minus(cure, {pass})))) cure.erase(pass);
    }
    masked = minus(faulty_, cure);
    // Several faulty passes may all need the work of one.
    for (const std::string& pass : cure.size() > 1 ? fired_in({}) : Names()) {
      if (is_sound(all_but({pass}))) return {pass};
    }
    return cure;
  }

  void name_the_guilty() {
    PassSet masked = faulty_;
    const bool is_curable = !is_sound({}) && !faulty_.empty() && is_sound(all_but(faulty_));
    const PassSet cure = is_curable ? smallest_cure(masked) : PassSet();
    for (PassResult& pass : outcome_.passes) {
      // A pass that fails on its own is named even if it cannot be switched off.
      const bool has_failed = builds_.compiled({}).state_of(pass.name) == State::failed;
      if (has_failed && faulty_.empty()) {
        pass.verdict = Verdict::failed;
        pass.cause = builds_.judged({}).cause;
        witnesses_[pass.name] = optional_;
        masked.insert(pass.name);
      }
      if (cure.contains(pass.name)) outcome_.cure.push_back(pass.name);
      if (!cure.contains(pass.name) && !masked.contains(pass.name)) continue;
      outcome_.guilty.push_back(pass.name);
      if (job_.options.out.empty()) continue;
      const PassSet& choice = witnesses_.try_emplace(pass.name, optional_).first->second;
      keep_files(job_, builds_.shown(choice, pass.name), pass);
    }
  }

  /// A pass that could not be judged alone agrees if it fired in any program that does.
  void judge_the_others() {
    for (PassResult& pass : outcome_.passes) {
      if (pass.verdict.value_or(Verdict::inconclusive) != Verdict::inconclusive) continue;
      const State shipped = builds_.compiled({}).state_of(pass.name);
      const bool is_unseen = shipped == State::off && !builds_.compiled({}).is_loaded;
      if (!pass.verdict && shipped != State::changed && !is_unseen) continue;
      const auto vouches = [&](const auto& entry) {
        const Build& build = entry.second;
        const State state = build.state_of(pass.name);
        return build.judgement && build.judgement->verdict == Verdict::agrees &&
               (state == State::changed || (state == State::ran && !entry.first));
      };
      if (std::ranges::any_of(builds_.all(), vouches)) {
        pass.verdict = Verdict::agrees;
        pass.cause.clear();
      } else if (!pass.verdict && !is_unseen) {
        pass.verdict = Verdict::inconclusive;
        pass.cause = "in no program that agrees";
      }
    }
  }

  void choose_evidence() {
    Choice shown;
    if (is_sound({}) && outcome_.with_none == Verdict::wrong) shown = PassSet();
    for (const std::string& pass : is_sound(shown) ? outcome_.guilty : Names()) {
      if (is_sound(shown)) shown = witnesses_.at(pass);
    }
    outcome_.evidence = builds_.judged(shown);
    outcome_.verdict = outcome_.evidence.verdict;
  }

  const Job& job_;
  Builds builds_;
  Outcome outcome_;
  PassSet optional_;
  std::optional<PassSet> sound_;  // the latest choice that was not faulty
  PassSet faulty_;
  std::map<std::string, PassSet> witnesses_;  // for each faulty pass, a choice that shows it
};

}  // namespace

Outcome judge_compiler(const Job& job, Backend& backend) {
  return CompilerSearch(job, backend).run();
}

}  // namespace assay::gate
