// The protocol's description, as the OpenRPC project's own validator sees it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { validateOpenRPCDocument } from "@open-rpc/schema-utils-js";

test("schema/openrpc.json is a valid OpenRPC document", () => {
  const document = JSON.parse(readFileSync(new URL("../../schema/openrpc.json", import.meta.url), "utf8"));
  assert.equal(validateOpenRPCDocument(document), true);

  delete document.methods[0].name;
  assert.notEqual(validateOpenRPCDocument(document), true, "the validator must look at the methods");
});
