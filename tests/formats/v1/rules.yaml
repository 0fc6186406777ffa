version: 1
rules:
  - {group: example.com, kind: Widget, node: name, action: Delete, cleaner: widget-operator}
  - {apiVersion: example.com/v1, kind: gadgets, namespace: ops, node: {label: example.com/node}, action: Delete}
  - {group: core, kind: ConfigMap, node: {field: data.node}, action: Report, caution: it may be shared}
