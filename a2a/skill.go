package a2a

// SkillKey is the member of a message's metadata that names the skill that it
// is for, by the skill's id in the card. A2A itself has no such field.
const SkillKey = "skillId"

// SkillOf returns the id of the skill that a message names, or "".
func SkillOf(message *Message) string {
	return message.GetMetadata().GetFields()[SkillKey].GetStringValue()
}
