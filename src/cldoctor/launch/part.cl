// Put in front of a kernel that runs in parts, each at its true global offset, so that it sees the
// whole launch. A work-item's own ids and its group's size are then right as they are.
// Names end with _, since a program's options may define a plain one, as -Dsize=64 does.
typedef struct { ulong offset_[3], size_[3], groups_[3], first_group_[3]; } cldoctor_launch;

// A function that was given a parameter of this name sees that instead. Only one that could not
// be given it needs a build for each shape, which holds just the offset and the size.
__constant cldoctor_launch cldoctor_shape = CLDOCTOR_SHAPE;

#define CLDOCTOR_PICK(three_, beyond_) \
    (d_ == 0 ? three_[0] : d_ == 1 ? three_[1] : d_ == 2 ? three_[2] : beyond_)

size_t cldoctor_global_offset(cldoctor_launch shape_, uint d_)
{
    return CLDOCTOR_PICK(shape_.offset_, 0);
}

size_t cldoctor_global_size(cldoctor_launch shape_, uint d_)
{
    return CLDOCTOR_PICK(shape_.size_, 1);
}

// Only such a build divides. A GPU does that with a subroutine, and NVIDIA's compiler then makes
// slower code even of the kernel's own loops.
size_t cldoctor_num_groups(cldoctor_launch shape_, uint d_)
{
    if (CLDOCTOR_IS_BAKED && d_ < 3)
        return cldoctor_global_size(shape_, d_) / get_local_size(d_);
    return CLDOCTOR_PICK(shape_.groups_, 1);
}

size_t cldoctor_group_id(cldoctor_launch shape_, uint d_)
{
    if (d_ >= 3)
        return 0;
    if (CLDOCTOR_IS_BAKED)
        return get_group_id(d_)
            + (get_global_offset(d_) - cldoctor_global_offset(shape_, d_)) / get_local_size(d_);
    return get_group_id(d_) + CLDOCTOR_PICK(shape_.first_group_, 0);
}

size_t cldoctor_global_linear_id(cldoctor_launch shape_)
{
    return get_global_id(0) - shape_.offset_[0] + shape_.size_[0]
        * (get_global_id(1) - shape_.offset_[1] + shape_.size_[1]
            * (get_global_id(2) - shape_.offset_[2]));
}

// Some drivers' headers rename the built-in functions with macros.
#undef get_global_offset
#undef get_global_size
#undef get_num_groups
#undef get_group_id
#undef get_global_linear_id
#define get_global_offset(d) cldoctor_global_offset(cldoctor_shape, d)
#define get_global_size(d) cldoctor_global_size(cldoctor_shape, d)
#define get_num_groups(d) cldoctor_num_groups(cldoctor_shape, d)
#define get_group_id(d) cldoctor_group_id(cldoctor_shape, d)
#define get_global_linear_id() cldoctor_global_linear_id(cldoctor_shape)
