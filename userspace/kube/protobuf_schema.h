// Lists the protobuf fields that ebbtrace reads, with the numbers from Kubernetes' generated.proto files.
// A field that parsePod or parseNode reads needs a row here, which tests/contract checks.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ebb::kube::schema {

enum Type : uint8_t {
  Text,
  Integer,
  Boolean,
  Time,
  IntOrString,
  Object,
  Inline,  // an object whose members belong to its parent in JSON
  Texts,
  Integers,
  Objects,
  TextMap,
  QuantityMap,
};

struct Field {
  uint32_t number;
  std::string_view name;
  Type type = Text;
  std::span<const Field> members;
};

// NOLINTBEGIN(*-avoid-c-arrays): each table takes its size from its rows.
inline constexpr Field kNamed[]{{1, "name"}};
inline constexpr Field kOwner[]{{1, "kind"}, {3, "name"}, {6, "controller", Boolean}};
inline constexpr Field kMetadata[]{{1, "name"},
                                   {3, "namespace"},
                                   {5, "uid"},
                                   {6, "resourceVersion"},
                                   {8, "creationTimestamp", Time},
                                   {9, "deletionTimestamp", Time},
                                   {10, "deletionGracePeriodSeconds", Integer},
                                   {11, "labels", TextMap},
                                   {12, "annotations", TextMap},
                                   {13, "ownerReferences", Objects, kOwner},
                                   {14, "finalizers", Texts}};
inline constexpr Field kListMetadata[]{{2, "resourceVersion"}, {3, "continue"}};
inline constexpr Field kCondition[]{{1, "type"}, {2, "status"}, {5, "reason"}};

inline constexpr Field kExec[]{{1, "command", Texts}};
inline constexpr Field kHttpGet[]{{2, "port", IntOrString}};
inline constexpr Field kSleep[]{{1, "seconds", Integer}};
inline constexpr Field kHook[]{
    {1, "exec", Object, kExec}, {2, "httpGet", Object, kHttpGet}, {4, "sleep", Object, kSleep}};
inline constexpr Field kLifecycle[]{
    {1, "postStart", Object, kHook}, {2, "preStop", Object, kHook}, {3, "stopSignal"}};
inline constexpr Field kPort[]{{1, "name"}, {3, "containerPort", Integer}, {4, "protocol"}};
inline constexpr Field kTcpSocket[]{{1, "port", IntOrString}};
inline constexpr Field kGrpc[]{{1, "port", Integer}};
inline constexpr Field kProbeHandler[]{{1, "exec", Object, kExec},
                                       {2, "httpGet", Object, kHttpGet},
                                       {3, "tcpSocket", Object, kTcpSocket},
                                       {4, "grpc", Object, kGrpc}};
inline constexpr Field kProbe[]{{1, "", Inline, kProbeHandler},
                                {3, "timeoutSeconds", Integer},
                                {4, "periodSeconds", Integer},
                                {6, "failureThreshold", Integer},
                                {7, "terminationGracePeriodSeconds", Integer}};
inline constexpr Field kRequirements[]{{1, "limits", QuantityMap}, {2, "requests", QuantityMap}};
inline constexpr Field kExitCodes[]{{1, "operator"}, {2, "values", Integers}};
inline constexpr Field kRestartRule[]{{2, "exitCodes", Object, kExitCodes}};
inline constexpr Field kContainer[]{{1, "name"},
                                    {2, "image"},
                                    {6, "ports", Objects, kPort},
                                    {8, "resources", Object, kRequirements},
                                    {10, "livenessProbe", Object, kProbe},
                                    {11, "readinessProbe", Object, kProbe},
                                    {12, "lifecycle", Object, kLifecycle},
                                    {22, "startupProbe", Object, kProbe},
                                    {24, "restartPolicy"},
                                    {25, "restartPolicyRules", Objects, kRestartRule}};
inline constexpr Field kEphemeralContainer[]{{1, "", Inline, kContainer}};

inline constexpr Field kEmptyDir[]{{1, "medium"}};
inline constexpr Field kClaim[]{{1, "claimName"}};
inline constexpr Field kVolumeSource[]{{1, "hostPath", Object},
                                       {2, "emptyDir", Object, kEmptyDir},
                                       {10, "persistentVolumeClaim", Object, kClaim},
                                       {29, "ephemeral", Object},
                                       {30, "image", Object}};
inline constexpr Field kVolume[]{{1, "name"}, {2, "", Inline, kVolumeSource}};
inline constexpr Field kToleration[]{{1, "key"}, {3, "value"}, {4, "effect"}};
inline constexpr Field kSpread[]{{3, "whenUnsatisfiable"}};
inline constexpr Field kPodSpec[]{{1, "volumes", Objects, kVolume},
                                  {2, "containers", Objects, kContainer},
                                  {3, "restartPolicy"},
                                  {4, "terminationGracePeriodSeconds", Integer},
                                  {10, "nodeName"},
                                  {11, "hostNetwork", Boolean},
                                  {12, "hostPID", Boolean},
                                  {20, "initContainers", Objects, kContainer},
                                  {22, "tolerations", Objects, kToleration},
                                  {24, "priorityClassName"},
                                  {25, "priority", Integer},
                                  {27, "shareProcessNamespace", Boolean},
                                  {29, "runtimeClassName"},
                                  {32, "overhead", QuantityMap},
                                  {33, "topologySpreadConstraints", Objects, kSpread},
                                  {34, "ephemeralContainers", Objects, kEphemeralContainer},
                                  {38, "schedulingGates", Objects, kNamed},
                                  {39, "resourceClaims", Objects},
                                  {40, "resources", Object, kRequirements}};

inline constexpr Field kTerminated[]{
    {1, "exitCode", Integer}, {3, "reason"}, {6, "finishedAt", Time}, {7, "containerID"}};
inline constexpr Field kState[]{{2, "running", Object}, {3, "terminated", Object, kTerminated}};
inline constexpr Field kContainerStatus[]{{1, "name"},
                                          {2, "state", Object, kState},
                                          {3, "lastState", Object, kState},
                                          {8, "containerID"},
                                          {9, "started", Boolean},
                                          {10, "allocatedResources", QuantityMap},
                                          {11, "resources", Object, kRequirements},
                                          {15, "stopSignal"}};
inline constexpr Field kPodIp[]{{1, "ip"}};
inline constexpr Field kPodStatus[]{{1, "phase"},
                                    {2, "conditions", Objects, kCondition},
                                    {3, "message"},
                                    {4, "reason"},
                                    {7, "startTime", Time},
                                    {8, "containerStatuses", Objects, kContainerStatus},
                                    {9, "qosClass"},
                                    {10, "initContainerStatuses", Objects, kContainerStatus},
                                    {12, "podIPs", Objects, kPodIp},
                                    {13, "ephemeralContainerStatuses", Objects, kContainerStatus},
                                    {18, "extendedResourceClaimStatus", Object}};
inline constexpr Field kPod[]{
    {1, "metadata", Object, kMetadata}, {2, "spec", Object, kPodSpec}, {3, "status", Object, kPodStatus}};
inline constexpr Field kPodList[]{{1, "metadata", Object, kListMetadata}, {2, "items", Objects, kPod}};

inline constexpr Field kTaint[]{{1, "key"}};
inline constexpr Field kNodeSpec[]{{4, "unschedulable", Boolean}, {5, "taints", Objects, kTaint}};
inline constexpr Field kNodeStatus[]{{1, "capacity", QuantityMap},
                                     {2, "allocatable", QuantityMap},
                                     {4, "conditions", Objects, kCondition},
                                     {9, "volumesInUse", Texts}};
inline constexpr Field kNode[]{
    {1, "metadata", Object, kMetadata}, {2, "spec", Object, kNodeSpec}, {3, "status", Object, kNodeStatus}};
inline constexpr Field kNodeList[]{{1, "metadata", Object, kListMetadata}, {2, "items", Objects, kNode}};

inline constexpr Field kStatusCause[]{{1, "reason"}};
inline constexpr Field kStatusDetails[]{{1, "name"}, {4, "causes", Objects, kStatusCause}};
inline constexpr Field kStatus[]{{3, "message"}, {5, "details", Object, kStatusDetails}};

inline constexpr Field kKinds[]{
    {0, "PodList", Object, kPodList}, {0, "NodeList", Object, kNodeList}, {0, "Status", Object, kStatus}};
// NOLINTEND(*-avoid-c-arrays)

}  // namespace ebb::kube::schema
