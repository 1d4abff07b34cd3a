---@meta
-- The parts of the protocol that the plugin reads. Nulls arrive as absent fields.

---@class warpweft.Error
---@field message string
---@field data? { kind: string }

---@class warpweft.Thread
---@field id string
---@field name? string
---@field model? string
---@field status string
---@field updatedAt integer

---@class warpweft.Usage
---@field inputTokens integer
---@field outputTokens integer

---@class warpweft.Agent
---@field threadId string
---@field rootId string
---@field parentId? string
---@field path string
---@field role string
---@field status 'idle'|'queued'|'running'|'completed'|'interrupted'|'errored'|'shutdown'
---@field reason? string
---@field edge 'open'|'closed'
---@field unreadMail integer
---@field usage warpweft.Usage

--- A `note` is the plugin's own, and is in no history.
---@class warpweft.Item
---@field id string
---@field type 'userMessage'|'context'|'mail'|'message'|'reasoning'|'toolCall'|'note'
---@field text? string
---@field kind? string
---@field name? string
---@field arguments? string
---@field output? string
---@field author? string
---@field fromUser? boolean
---@field live? boolean It is streaming or running.

---@class warpweft.Input
---@field type 'text'|'file'|'selection'
---@field text? string
---@field path? string
---@field startLine? integer
---@field endLine? integer

---@class warpweft.Approval
---@field id string
---@field threadId string
---@field agentPath string
---@field command string
---@field reason string

---@class warpweft.Author
---@field kind 'agent'|'user'|'external'
---@field agentPath? string
---@field itemId? string The tool call.
---@field threadId? string

---@class warpweft.Change
---@field id integer
---@field path string
---@field before? string
---@field after? string
---@field authors warpweft.Author[]
---@field cause string
---@field at integer

---@class warpweft.Conflict
---@field id integer
---@field path string
---@field kind 'refused'|'overwritten'
---@field authors warpweft.Author[]
---@field ranges { start: integer, end: integer }[]
---@field current? string
---@field proposed? string
