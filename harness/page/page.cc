#include "harness/page/page.h"

#include <sstream>

#include "harness/page/figures.h"
#include "harness/suite/text_file.h"
#include "harness/verify/wording.h"

namespace assay::page {
namespace {

constexpr std::string_view kPageText =
#include "page.inc"
    ;
constexpr std::string_view kPlaceOfResults = "{{results}}";

}  // namespace

void write_page(const std::string& path, std::istream& json) {
  require(json.good(), "{}: cannot read the results that it shows", path);
  const size_t place = kPageText.find(kPlaceOfResults);
  suite::write_in_pieces(path, [&](const suite::TextSink& write) {
    write(kPageText.substr(0, place));
    // Only a string can hold a '<', and without one no name can end the element that it is in.
    for (std::string line; std::getline(json, line);) {
      std::string_view rest = line;
      for (size_t at = 0; (at = rest.find('<')) != std::string_view::npos;) {
        write(rest.substr(0, at));
        write("\\u003c");
        rest.remove_prefix(at + 1);
      }
      write(rest);
      write("\n");
    }
    write(kPageText.substr(place + kPlaceOfResults.size()));
  });
}

Report verify_with_page(const VerifyOptions& options, const Progress& progress) {
  at_place(options.html, [&] { const AtomicFile trial(options.html); });
  VerifyOptions drawn = options;
  drawn.html.clear();
  drawn.with_figures = true;
  Report report = verify(drawn, progress);
  Json json = Json::parse(report.json);
  json.erase("pairing");  // it grows with the graph, and the page does not show it
  json["text"] = report.text;
  json["command"] = verify_command(options);
  std::istringstream text(dump_line(json));
  write_page(options.html, text);
  return report;
}

void add_figures(const Model& model, const Findings& findings, Report& report) {
  Json json = Json::parse(report.json);
  json["figures"] = figures_json(model, findings, summarize(model, findings));
  report.json = dump(json);
}

}  // namespace assay::page
