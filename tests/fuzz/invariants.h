// What must hold of each parser, whatever its input. Each has a folder of that name in seeds/.
#pragma once

#include <map>
#include <string>

#include "base/result.h"

// Returns from the enclosing check unless the condition holds.
#define EBB_HOLDS(...) \
  if (!(__VA_ARGS__)) return ::ebb::fail(::ebb::Fault::Invalid, "{}:{}: {}", __FILE__, __LINE__, #__VA_ARGS__)

namespace ebb::fuzz {

Result<> checkCapture(std::string_view text);
Result<> checkCgroupPath(std::string_view path);
Result<> checkConfigMapValue(std::string_view text);
Result<> checkConntrackEntry(std::string_view entry);
Result<> checkHook(std::string_view script);
Result<> checkIgnoreList(std::string_view text);
Result<> checkKubeconfig(std::string_view text);
Result<> checkKuberc(std::string_view text);
Result<> checkMountTable(std::string_view text);
Result<> checkOtlpResponse(std::string_view body);
Result<> checkOtlpVariables(std::string_view lines);
Result<> checkPodSelector(std::string_view text);
Result<> checkProtobuf(std::string_view reply);
Result<> checkProxyVariables(std::string_view lines);
Result<> checkQuantity(std::string_view text);
Result<> checkRecords(std::string_view text);
Result<> checkReply(std::string_view text);
Result<> checkRules(std::string_view text);
Result<> checkSelector(std::string_view text);
Result<> checkTypedTime(std::string_view text);
Result<> checkWatch(std::string_view stream);

inline const std::map<std::string, Result<> (*)(std::string_view)> kChecks{
    {"capture", checkCapture},
    {"cgroup", checkCgroupPath},
    {"configmap", checkConfigMapValue},
    {"conntrack", checkConntrackEntry},
    {"hook", checkHook},
    {"ignore_list", checkIgnoreList},
    {"kubeconfig", checkKubeconfig},
    {"kuberc", checkKuberc},
    {"mounts", checkMountTable},
    {"otlp_response", checkOtlpResponse},
    {"otlp_variables", checkOtlpVariables},
    {"pod_selector", checkPodSelector},
    {"protobuf", checkProtobuf},
    {"proxy_variables", checkProxyVariables},
    {"quantity", checkQuantity},
    {"records", checkRecords},
    {"reply", checkReply},
    {"rules", checkRules},
    {"selector", checkSelector},
    {"typed_time", checkTypedTime},
    {"watch", checkWatch}};

}  // namespace ebb::fuzz
