"""A Kubernetes client for tests. Objects are plain dicts, and kinds go by their names: "Pod", "NodeSLO"."""

import http.client
import json
import select
import threading
from urllib.parse import urlencode

from . import lab
from .waiting import PATIENCE

PATCH_TYPES = {dict: "application/merge-patch+json", list: "application/json-patch+json"}


class ApiError(AssertionError):
    """An assertion, so that `wait_for` takes it for "not yet"."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    """Acts as the cluster's administrator, or as the bearer of `token`. Each thread keeps a connection."""

    def __init__(self, token=None, port=443):
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._port = port
        self._thread = threading.local()
        self._resources = {}

    def get(self, kind, name, namespace="default"):
        """Returns None if there is no such object."""
        try:
            return self.request("GET", self._path(kind, namespace, name))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind, namespace=None, **query):
        found = self.request("GET", f"{self._path(kind, namespace)}?{urlencode(query)}")
        return [{"apiVersion": found["apiVersion"], "kind": kind, **item} for item in found["items"]]

    def refresh(self, obj):
        """Returns None once the object is gone, even if another has taken its name."""
        metadata = obj["metadata"]
        current = self.get(obj["kind"], metadata["name"], metadata.get("namespace"))
        return current if current and current["metadata"]["uid"] == metadata["uid"] else None

    def create(self, obj):
        return self.request("POST", self._path(obj["kind"], obj["metadata"].get("namespace", "default")), obj)

    def apply(self, obj):
        path = self._path_of(obj) + "?fieldManager=tests&force=true"
        return self.request("PATCH", path, obj, "application/apply-patch+yaml")

    def update(self, obj, subresource=None):
        return self.request("PUT", self._path_of(obj, subresource), obj)

    def patch(self, obj, patch, subresource=None):
        """A dict is a merge patch and a list is a JSON patch."""
        return self.request("PATCH", self._path_of(obj, subresource), patch, PATCH_TYPES[type(patch)])

    def delete(self, obj, grace=None):
        return self.request("DELETE", self._path_of(obj), {"gracePeriodSeconds": grace})

    def evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
        return self.request("POST", self._path_of(pod, "eviction"), eviction)

    def token_for(self, account, namespace, bound_to=None):
        """A token bound to a Pod or Node names that node, as one mounted into a pod does."""
        spec = {"expirationSeconds": 86400}
        if bound_to:
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": bound_to["kind"],
                                      "name": bound_to["metadata"]["name"]}
        path = self._path("ServiceAccount", namespace, account, "token")
        return self.request("POST", path, {"spec": spec})["status"]["token"]

    def request(self, method, path, body=None, content_type="application/json"):
        connection = self._connection()
        try:
            connection.request(method, path, None if body is None else json.dumps(body).encode(),
                               {"Content-Type": content_type, **self._headers})
            response = connection.getresponse()
            text = response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise ApiError(None, f"{method} {path}: {error}") from None
        is_json = response.getheader("Content-Type") == "application/json"
        answer = json.loads(text) if is_json else text
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {answer['message'] if is_json else text}")
        return answer

    def _connection(self):
        if not hasattr(self._thread, "connection"):
            context = lab.tls(as_admin=not self._headers)
            self._thread.connection = http.client.HTTPSConnection(lab.ADDRESS, self._port, timeout=30 * PATIENCE,
                                                                  context=context)
        connection = self._thread.connection
        hung_up = connection.sock and select.select([connection.sock], [], [], 0)[0]
        if hung_up:
            connection.close()
        return connection

    def _path_of(self, obj, subresource=None):
        metadata = obj["metadata"]
        return self._path(obj["kind"], metadata.get("namespace", "default"), metadata["name"], subresource)

    def _path(self, kind, namespace, *rest):
        if kind not in self._resources:
            self._discover()
        assert kind in self._resources, f"the API server knows no kind {kind}"
        prefix, resource = self._resources[kind]
        scope = f"namespaces/{namespace}" if namespace and resource["namespaced"] else None
        return "/".join(filter(None, [prefix, scope, resource["name"], *rest]))

    def _discover(self):
        groups = self.request("GET", "/apis")["groups"]
        for prefix in ["/api/v1", *(f"/apis/{group['preferredVersion']['groupVersion']}" for group in groups)]:
            for resource in self.request("GET", prefix)["resources"]:
                if "/" not in resource["name"]:
                    self._resources.setdefault(resource["kind"], (prefix, resource))


api = Api()
