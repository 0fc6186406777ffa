// Shortens the `fields` function that gives a type its JSON form (see decode.h).
#pragma once

// EBB_FIELDS(a, b) stands for `field("a", self.a); field("b", self.b)`. The members' names are then public
// and stored, so to rename one, give it a call of its own with the old key. It takes up to 16 members.
#define EBB_FIELDS(...) EBB_RESCAN8(EBB_RESCAN8(EBB_FIELD(__VA_ARGS__)))

// The preprocessor has no recursion, so each rescan expands one more member.
#define EBB_FIELD(member, ...) field(#member, self.member) __VA_OPT__(; EBB_NEXT_FIELD EBB_CALL(__VA_ARGS__))
#define EBB_NEXT_FIELD() EBB_FIELD
#define EBB_CALL ()
#define EBB_RESCAN8(...) \
  EBB_RESCAN(EBB_RESCAN(EBB_RESCAN(EBB_RESCAN(EBB_RESCAN(EBB_RESCAN(EBB_RESCAN(__VA_ARGS__)))))))
#define EBB_RESCAN(...) __VA_ARGS__
