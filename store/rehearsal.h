// Tries work in a child process first. The HDF5 library crashes or loops on some damaged files, and
// that must end in a message, not in the death of assay.
#pragma once

#include <functional>

namespace assay {

/// False if `work` crashed, or ran for seconds without progress. Its exceptions, and anything that
/// it changes in memory, are lost.
bool survives_rehearsal(const std::function<void()>& work);

/// Does nothing outside a rehearsal.
void note_rehearsal_progress();

}  // namespace assay
