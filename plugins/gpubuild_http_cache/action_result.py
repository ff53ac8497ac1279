"""The `ActionResult` of Bazel's remote execution API, with one output file."""

from __future__ import annotations

import re

from google.protobuf import descriptor_pb2, message, message_factory, text_format

_PATH = "gpubuild-result"
# Only the fields that gpubuild uses. A server may add others, which are skipped.
_SCHEMA = """
    name: "action_result.proto" syntax: "proto3"
    message_type { name: "Digest"
      field { name: "hash" number: 1 type: TYPE_STRING }
      field { name: "size_bytes" number: 2 type: TYPE_UINT64 } }
    message_type { name: "OutputFile"
      field { name: "path" number: 1 type: TYPE_STRING }
      field { name: "digest" number: 2 type: TYPE_MESSAGE type_name: "Digest" } }
    message_type { name: "ActionResult"
      field { name: "output_file" number: 2 type: TYPE_MESSAGE type_name: "OutputFile" } }
"""
_FILE = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
_ActionResult = message_factory.GetMessages([_FILE])["ActionResult"]


def encode(digest: str, size: int) -> bytes:
    file = {"path": _PATH, "digest": {"hash": digest, "size_bytes": size}}
    return bytes(_ActionResult(output_file=file).SerializeToString())


def decode(data: bytes) -> tuple[str, int]:
    """The digest and size of the file. It raises ValueError for any other message."""
    try:
        file = _ActionResult.FromString(data).output_file
    except message.DecodeError:
        raise ValueError("it is no protocol buffer") from None
    if file.path != _PATH:
        raise ValueError("it names no result")
    if not re.fullmatch("[0-9a-f]{64}", file.digest.hash):
        raise ValueError("its digest is no SHA-256")
    return file.digest.hash, file.digest.size_bytes
