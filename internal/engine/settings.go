package engine

// SettingsAttachment names a JSON object in a trace: the value, as text, of each of
// the server's settings that bear on how a statement is planned and run.
const SettingsAttachment = "settings"
