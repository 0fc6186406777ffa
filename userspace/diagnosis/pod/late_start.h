// Reads a stop that began before the agent heard of it. Its age comes from the API, and its state from the
// kernel.
#pragma once

#include "diagnosis/pod/container_milestones.h"

namespace ebb::diagnosis {

// Moves the start of the stop back to the delete request, and sets `firstLook` if tracing began after that.
void startAtDeleteRequest(const Timeline& timeline, StopMilestones& stop);

// Infers how far the stop of a container had come at the first look. Without evidence it sets nothing.
void inferEarlierSteps(const StopMilestones& stop, const Container* spec, ContainerMilestones& container);

}  // namespace ebb::diagnosis
