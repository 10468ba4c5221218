// `assay operators`: the page of supported operators, from the loaders' own registries.
#pragma once

#include "harness/report.h"

namespace assay {

Report list_operators();

}  // namespace assay
